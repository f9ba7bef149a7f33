#include "kernels/norm/group_kernel.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "kernels/norm/loops.h"
#include "kernels/norm/moments.h"

namespace tensord::norm {
namespace {

// The loops' rows hold so many pixels that they are long, and if possible whole
// vectors, even with three channels or one.
int64_t RowWidth(const GroupProblem& problem) {
  constexpr int64_t kShortest = 128, kLongest = 1024, kVector = 16;
  int64_t unit = std::lcm(problem.channels, kVector);
  if (unit > kLongest) unit = problem.channels;
  return std::min(RoundUp(kShortest, unit), problem.pixels * problem.channels);
}

// Takes three passes: the moments of each tile, then each image's coefficients,
// then the result.
class SimdGroupNorm final : public Kernel {
 public:
  SimdGroupNorm(const GroupProblem& problem, int threads)
      : Kernel("simd:group_norm"),
        problem_(problem),
        image_elements_(problem.pixels * problem.channels),
        width_(RowWidth(problem)),
        tile_elements_(std::min(kTileRows * width_, image_elements_)),
        tiles_per_image_(CeilDiv(image_elements_, tile_elements_)),
        tiles_(tiles_per_image_ * problem.images),
        threads_(std::min<int64_t>(threads, tiles_)) {}

  int64_t scratch_bytes() const override {
    return moments_bytes() +
           (problem_.images + threads_) * 3 * width_ * sizeof(float);
  }

  void Run(const KernelArgs& args) const override {
    auto* const moments = reinterpret_cast<Moments*>(args.scratch);
    // Three rows of floats for each image, and then for each thread.
    const auto rows_of = [&](int64_t owner) {
      return reinterpret_cast<float*>(args.scratch + moments_bytes()) +
             owner * 3 * width_;
    };
    const auto for_each = [&](int64_t count, auto body) {
      ParallelRanges(args.pool, count,
                     GrainFor(2 * sizeof(float) * tile_elements_),
                     [&](int64_t i, int64_t end, int thread) {
                       for (; i < end; ++i) body(i, thread);
                     });
    };
    for_each(tiles_, [&](int64_t tile, int thread) {
      Measure(Tile(args, tile), rows_of(problem_.images + thread),
              moments + tile * problem_.groups);
    });
    for_each(problem_.images, [&](int64_t image, int) {
      FindCoefficients(moments + image * tiles_per_image_ * problem_.groups,
                       args.input<float>(1), args.input<float>(2),
                       rows_of(image));
    });
    for_each(tiles_, [&](int64_t tile, int) {
      const Rows rows = Tile(args, tile);
      const float* pivots = rows_of(tile / tiles_per_image_);
      NormalizeColumns(rows, pivots, pivots + width_, pivots + 2 * width_,
                       args.output<float>() + (rows.x - args.input<float>()));
    });
  }

 private:
  // Few enough for accurate float32 sums, and for a second pass from the cache.
  static constexpr int64_t kTileRows = 128;

  int64_t moments_bytes() const {
    return RoundUp(tiles_ * problem_.groups * sizeof(Moments), 64);
  }

  Rows Tile(const KernelArgs& args, int64_t index) const {
    const int64_t image = index / tiles_per_image_;
    const int64_t start = index % tiles_per_image_ * tile_elements_;
    return {args.input<float>() + image * image_elements_ + start,
            std::min(tile_elements_, image_elements_ - start), width_};
  }

  // Calls `visit(column, channel)`.
  template <typename Visitor>
  void ForEachColumn(int64_t group, Visitor visit) const {
    const int64_t size = problem_.group_size();
    for (int64_t pixel = 0; pixel < width_; pixel += problem_.channels) {
      for (int64_t i = group * size; i < (group + 1) * size; ++i) {
        visit(pixel + i, i);
      }
    }
  }

  // Writes the moments of each group. `pivots` is three rows to work in.
  void Measure(const Rows& tile, float* pivots, Moments* moments) const {
    float* const sums = pivots + width_;
    float* const squares = sums + width_;
    const int64_t count = tile.count / problem_.groups;
    const auto total = [&](int64_t group, const float* row) {
      double sum = 0;
      ForEachColumn(group,
                    [&](int64_t column, int64_t) { sum += row[column]; });
      return sum;
    };
    std::fill_n(pivots, 3 * width_, 0.0f);
    SumColumns(tile, pivots);
    for (int64_t group = 0; group < problem_.groups; ++group) {
      const float mean = total(group, pivots) / count;
      ForEachColumn(group,
                    [&](int64_t column, int64_t) { pivots[column] = mean; });
    }
    SumColumnDeviations(tile, pivots, sums, squares);
    for (int64_t group = 0; group < problem_.groups; ++group) {
      moments[group] =
          Moments::Around(pivots[group * problem_.group_size()], count,
                          total(group, sums), total(group, squares));
    }
  }

  // Writes the three rows that NormalizeColumns() takes, from `pivots` on.
  void FindCoefficients(const Moments* tiles, const float* scale,
                        const float* bias, float* pivots) const {
    float* const factors = pivots + width_;
    float* const offsets = factors + width_;
    for (int64_t group = 0; group < problem_.groups; ++group) {
      Moments moments = tiles[group];
      for (int64_t tile = 1; tile < tiles_per_image_; ++tile) {
        moments.Merge(tiles[tile * problem_.groups + group]);
      }
      const double inverse = moments.InverseDeviation(problem_.epsilon);
      const float pivot = moments.mean;
      ForEachColumn(group, [&](int64_t column, int64_t channel) {
        const int64_t entry = problem_.per_group ? group : channel;
        const double factor = inverse * scale[entry];
        pivots[column] = pivot;
        factors[column] = factor;
        offsets[column] = bias[entry] - (moments.mean - pivot) * factor;
      });
    }
  }

  GroupProblem problem_;
  int64_t image_elements_;
  int64_t width_;
  int64_t tile_elements_;
  int64_t tiles_per_image_;
  int64_t tiles_;
  int64_t threads_;
};

}  // namespace

KernelPtr MakeGroupKernel(const GroupProblem& problem, int threads) {
  return std::make_unique<SimdGroupNorm>(problem, threads);
}

}  // namespace tensord::norm
