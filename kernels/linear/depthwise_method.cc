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
  rows = RoundUp(rows, line <= 8 * rows ? line : kDepthwisePixels);
  return {geometry.output_rows(), 1, geometry.channels,
          std::min(rows, geometry.output_rows()), geometry.channels};
}

class DepthwiseMethod final : public Method {
 public:
  explicit DepthwiseMethod(const conv::Geometry& geometry)
      : Method(TileDepthwise(geometry)), geometry_(geometry) {}

  std::string_view name() const override { return "simd:depthwise"; }

  bool takes_any_sink() const override { return true; }

  int64_t scratch_bytes() const override {
    return geometry_.axes[0].window * geometry_.axes[1].window *
           sizeof(TapLine);
  }

  void Sum(const KernelArgs& args, const Tile& tile, bool, std::byte* scratch,
           const matmul::Sink& sink) const override {
    const conv::Slide& wide = geometry_.axes.back();
    for (int64_t done = 0; done < tile.rows;) {
      const int64_t row = tile.row + done;
      const conv::Point at = geometry_.Unravel(row, &conv::Slide::outputs);
      const int64_t count = std::min(wide.outputs - at[2], tile.rows - done);
      SumWindows(ListLines(args, row / geometry_.output_pixels(), at,
                           reinterpret_cast<TapLine*>(scratch)),
                 wide, at[2], count, geometry_.channels, sink.From(done, 0));
      done += count;
    }
  }

 private:
  absl::Span<const TapLine> ListLines(const KernelArgs& args, int64_t image,
                                      const conv::Point& at,
                                      TapLine* lines) const {
    const auto& [deep, high, wide] = geometry_.axes;
    const int64_t channels = geometry_.channels;
    const auto [front, back] = deep.TapsInside(at[0]);
    const auto [top, bottom] = high.TapsInside(at[1]);
    size_t count = 0;
    for (int64_t i = front; i < back; ++i) {
      for (int64_t j = top; j < bottom; ++j) {
        const int64_t line =
            (image * deep.length + deep.Source(at[0], i)) * high.length +
            high.Source(at[1], j);
        lines[count++] = {args.input<float>(0) + line * wide.length * channels,
                          args.input<float>(1) +
                              (i * high.window + j) * wide.window * channels};
      }
    }
    return {lines, count};
  }

  conv::Geometry geometry_;
};

}  // namespace

MethodPtr MakeDepthwiseMethod(const conv::Geometry& geometry) {
  return std::make_unique<DepthwiseMethod>(geometry);
}

}  // namespace tensord::linear
