// A tile of sums in which each channel has a window of its own.

#include <algorithm>
#include <memory>

#include "kernels/linear/depthwise_loop.h"
#include "kernels/linear/method.h"

namespace tensord::linear {
namespace {

// Whole lines where they are short. A tile stays near the first-level cache
// until the epilogue has read it, and takes well under a millisecond.
Tiling TileDepthwise(const conv::Geometry& geometry) {
  constexpr int64_t kTileElements = 8 << 10, kMaxTaps = 256;
  const int64_t line = geometry.axes.back().outputs;
  int64_t rows = std::max<int64_t>(
      kTileElements / geometry.channels / CeilDiv(geometry.taps(), kMaxTaps),
      1);
  if (line <= 4 * rows) rows = RoundUp(rows, line);
  return {geometry.output_rows(), 1, geometry.channels,
          std::min(rows, geometry.output_rows()), geometry.channels};
}

class DepthwiseMethod final : public Method {
 public:
  explicit DepthwiseMethod(const conv::Geometry& geometry)
      : Method(TileDepthwise(geometry)), geometry_(geometry) {}

  std::string_view name() const override { return "simd:depthwise"; }

  int64_t scratch_bytes() const override {
    return geometry_.taps() * sizeof(Tap);
  }

  void Sum(const KernelArgs& args, const Tile& tile, bool, std::byte* scratch,
           std::byte* sums) const override {
    const conv::Slide& wide = geometry_.axes.back();
    const int64_t channels = geometry_.channels;
    auto* taps = reinterpret_cast<Tap*>(scratch);
    auto* out = reinterpret_cast<float*>(sums);
    for (int64_t row = tile.row, end = row + tile.rows; row < end;) {
      conv::Point at = geometry_.Unravel(row, &conv::Slide::outputs);
      const int64_t image = row / geometry_.output_pixels();
      const int64_t last = std::min(wide.outputs, at[2] + end - row);
      row += last - at[2];
      // Neighbours whose windows are cut alike share one list of taps.
      while (at[2] < last) {
        const auto inside = wide.TapsInside(at[2]);
        int64_t run = 1;
        while (at[2] + run < last && wide.TapsInside(at[2] + run) == inside)
          ++run;
        SumTaps(ListTaps(args, image, at, taps), run, wide.stride * channels,
                channels, out);
        out += run * channels;
        at[2] += run;
      }
    }
  }

 private:
  absl::Span<const Tap> ListTaps(const KernelArgs& args, int64_t image,
                                 const conv::Point& at, Tap* taps) const {
    const auto& [deep, high, wide] = geometry_.axes;
    const int64_t channels = geometry_.channels;
    const auto [front, back] = deep.TapsInside(at[0]);
    const auto [top, bottom] = high.TapsInside(at[1]);
    const auto [left, right] = wide.TapsInside(at[2]);
    size_t count = 0;
    for (int64_t i = front; i < back; ++i) {
      for (int64_t j = top; j < bottom; ++j) {
        const int64_t line =
            (image * deep.length + deep.Source(at[0], i)) * high.length +
            high.Source(at[1], j);
        for (int64_t k = left; k < right; ++k) {
          taps[count++] = {
              args.input<float>(0) +
                  (line * wide.length + wide.Source(at[2], k)) * channels,
              args.input<float>(1) +
                  ((i * high.window + j) * wide.window + k) * channels};
        }
      }
    }
    return {taps, count};
  }

  conv::Geometry geometry_;
};

}  // namespace

MethodPtr MakeDepthwiseMethod(const conv::Geometry& geometry) {
  return std::make_unique<DepthwiseMethod>(geometry);
}

}  // namespace tensord::linear
