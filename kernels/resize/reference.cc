#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"
#include "kernels/resize/kernels.h"

namespace tensord::resize {
namespace {

template <typename T>
T RoundAndSaturate(double value) {
  if constexpr (AnyFloat<T>) {
    return RoundTo<T>(value);
  } else {
    // Exact, since InferTypes() refuses to blend 64-bit integers.
    constexpr auto kLow = static_cast<double>(std::numeric_limits<T>::min());
    constexpr auto kHigh = static_cast<double>(std::numeric_limits<T>::max());
    return static_cast<T>(std::clamp(std::nearbyint(value), kLow, kHigh));
  }
}

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:resize"), problem_(problem) {
    for (const SamplingAxis& axis : problem.axes) {
      elements_ *= axis.out();
      std::vector<Footprint>& footprints = footprints_.emplace_back();
      if (axis.unchanged()) continue;
      footprints.reserve(axis.out());
      for (int64_t x = 0; x < axis.out(); ++x) {
        footprints.push_back(axis.Sample(x));
      }
      taps_ *= axis.MaxTaps();
      table_bytes_ += axis.FootprintBytes();
    }
  }

  int64_t table_bytes() const override { return table_bytes_; }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, elements_, GrainFor(taps_ * sizeof(double)),
                   [&](int64_t begin, int64_t end, int) {
                     StopCheck stop(args.pool);
                     for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
                       Compute(args, i, stop);
                     }
                   });
  }

 private:
  using Position = std::array<int64_t, kMaxRank>;

  void Compute(const KernelArgs& args, int64_t index, StopCheck& stop) const {
    const int width = Width(problem_.to);
    std::byte* out = args.output() + index * width;
    Position position;
    for (int axis = std::ssize(problem_.axes) - 1; axis >= 0; --axis) {
      position[axis] = index % problem_.axes[axis].out();
      index /= problem_.axes[axis].out();
      if (problem_.axes[axis].Outside(position[axis])) {
        std::memcpy(out, problem_.fill.data(), width);
        return;
      }
    }
    const bool converts = problem_.from != problem_.to;
    if (taps_ == 1 && !converts) {
      ForEachCell(stop, position, 0, 0, 1, [&](int64_t cell, double) {
        std::memcpy(out, args.input() + cell * width, width);
      });
      return;
    }
    double sum = -0.0;
    VisitDType(problem_.from, [&]<typename T>() {
      ForEachCell(stop, position, 0, 0, 1, [&](int64_t cell, double weight) {
        const double value = ToDouble(args.input<T>()[cell]);
        sum += weight * (converts ? static_cast<float>(value) : value);
      });
    });
    VisitDType(problem_.to, [&]<typename T>() {
      *reinterpret_cast<T*>(out) = RoundAndSaturate<T>(sum);
    });
  }

  // `cell` and `weight` are what the axes before `axis` have chosen.
  void ForEachCell(StopCheck& stop, const Position& position, int axis,
                   int64_t cell, double weight,
                   absl::FunctionRef<void(int64_t, double)> visit) const {
    if (axis == problem_.axes.size()) return visit(cell, weight);
    cell *= problem_.axes[axis].in();
    if (problem_.axes[axis].unchanged()) {
      return ForEachCell(stop, position, axis + 1, cell + position[axis],
                         weight, visit);
    }
    const Footprint& footprint = footprints_[axis][position[axis]];
    cell += footprint.first;
    for (const double share : footprint.weights) {
      // With antialiasing, one element may read all of the input.
      if (stop.After(1)) return;
      if (share != 0) {
        ForEachCell(stop, position, axis + 1, cell, weight * share, visit);
      }
      ++cell;
    }
  }

  Problem problem_;
  std::vector<std::vector<Footprint>> footprints_;  // Of the changed axes.
  int64_t elements_ = 1;
  int64_t taps_ = 1;
  int64_t table_bytes_ = 0;
};

}  // namespace

KernelPtr MakeReferenceKernel(const Problem& problem) {
  return std::make_unique<ReferenceKernel>(problem);
}

}  // namespace tensord::resize
