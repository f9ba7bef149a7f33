// A tile of a 3 x 3 convolution in a quarter of the multiplications. Each block
// of 4 x 4 outputs comes from 6 x 6 inputs. Once those and the filter are
// transformed, each of the 36 positions is a product by itself.
//
// A transformed filter is four times as large, so none is kept: a strip of it
// is made from the usual panels, in the cache, just before it is used.

#include <algorithm>
#include <array>
#include <memory>

#include "kernels/linear/method.h"
#include "kernels/linear/winograd_loops.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/matmul/pack.h"

namespace tensord::linear {
namespace {

constexpr int64_t kPositions = 36;

int64_t BlocksAcross(const conv::Geometry& geometry) {
  return CeilDiv(geometry.axes[2].outputs, 4);
}

int64_t BlocksDown(const conv::Geometry& geometry) {
  return CeilDiv(geometry.axes[1].outputs, 4);
}

// A band is whole lines of blocks: enough to repay transforming the filter, and
// no more, so that it stays near the second-level cache.
Tiling TileWinograd(const conv::Geometry& geometry, int64_t strip) {
  constexpr int64_t kBandBlocks = 60;
  const int64_t across = BlocksAcross(geometry), down = BlocksDown(geometry);
  const int64_t bands =
      CeilDiv(down, std::max<int64_t>(kBandBlocks / across, 1));
  const int64_t images =
      std::clamp<int64_t>(kBandBlocks / (across * down), 1, geometry.batch);
  const int64_t pixels = geometry.output_pixels();
  const int64_t rows = images * std::min(pixels, CeilDiv(down, bands) * 4 *
                                                     geometry.axes[2].outputs);
  return {
      .rows = geometry.output_rows(),
      .groups = 1,
      .columns = geometry.features,
      .tile_rows = rows,
      .tile_columns = std::min(geometry.features, std::max<int64_t>(strip, 32)),
      .period = images * pixels};
}

class WinogradMethod final : public Method {
 public:
  WinogradMethod(const conv::Geometry& geometry, int64_t panel)
      : Method(TileWinograd(geometry, StripOf(panel))),
        geometry_(geometry),
        panel_(panel),
        strip_(StripOf(panel)),
        stride_(RoundUp(geometry.channels, 16)) {
    const int64_t blocks = ForEachBlock(tiling()[0], [](auto...) {});
    // A cache line more, or the positions would all fall in one set.
    input_step_ = blocks * stride_ + 16;
    filter_step_ = geometry.channels * strip_ + 16;
    product_step_ = blocks * strip_ + 16;
  }

  std::string_view name() const override { return "simd:winograd"; }

  bool takes_any_sink() const override { return true; }

  int64_t scratch_bytes() const override {
    return 4 * (kPositions * (input_step_ + product_step_) + 6 * filter_step_ +
                stride_);
  }

  void Sum(const KernelArgs& args, const Tile& tile, bool new_band,
           std::byte* scratch, const matmul::Sink& sink) const override {
    const Planes input = {reinterpret_cast<float*>(scratch), input_step_};
    const Planes products = {input.data + kPositions * input_step_,
                             product_step_};
    const Planes filter = {products.data + kPositions * product_step_,
                           filter_step_};
    float* zeros = filter.data + 6 * filter_step_;
    if (new_band) TransformBand(args.input<float>(), tile, zeros, input);

    const int64_t channels = geometry_.channels;
    const matmul::GemmShape product = {
        DType::kFloat32, ForEachBlock(tile, [](auto...) {}),
        channels,        strip_,
        stride_,         strip_,
        /*packed=*/false};
    const int64_t panel_size =
        RoundUp(9 * channels, PackSpec::kRowBlock) * panel_;
    for (int64_t done = 0; done < tile.columns; done += strip_) {
      const int64_t column = tile.column + done;
      const float* weights =
          args.input<float>(1) + column / panel_ * panel_size + column % panel_;
      // Each strip fetches its share of the next panel.
      const auto* next = reinterpret_cast<const char*>(
          args.input<float>(1) + (column / panel_ + 1) * panel_size +
          column % panel_ * 9 * channels);
      const int64_t share = channels * strip_;
      for (int position = 0; position < kPositions; ++position) {
        if (position % 6 == 0) {
          TransformFilter(weights, channels, panel_, strip_, position / 6,
                          filter);
        }
        matmul::Multiply(product, input.data + position * input.step,
                         filter.data + position % 6 * filter.step,
                         {products.data + position * products.step, strip_},
                         nullptr,
                         {next + position * share, static_cast<size_t>(share)});
      }
      WriteSums(products, tile, std::min(strip_, tile.columns - done),
                sink.From(0, done));
    }
  }

 private:
  // The columns of the filter that are transformed at a time.
  static int64_t StripOf(int64_t panel) { return panel % 32 == 0 ? 32 : 16; }

  // Calls `body(block, image, top, left)` for each, and returns their number.
  template <typename Body>
  int64_t ForEachBlock(const Tile& tile, Body body) const {
    const int64_t height = geometry_.axes[1].outputs,
                  width = geometry_.axes[2].outputs;
    int64_t block = 0;
    for (int64_t line = tile.row / width; line < (tile.row + tile.rows) / width;
         line += std::min<int64_t>(4, height - line % height)) {
      for (int64_t left = 0; left < width; left += 4) {
        body(block++, line / height, line % height, left);
      }
    }
    return block;
  }

  void TransformBand(const float* images, const Tile& tile, float* zeros,
                     Planes out) const {
    const conv::Slide &high = geometry_.axes[1], &wide = geometry_.axes[2];
    const int64_t channels = geometry_.channels;
    std::fill_n(zeros, channels, 0.0f);
    ForEachBlock(
        tile, [&](int64_t block, int64_t image, int64_t top, int64_t left) {
          std::array<const float*, kPositions> pixels;
          for (int i = 0; i < 6; ++i) {
            for (int j = 0; j < 6; ++j) {
              const int64_t y = high.Source(top, i), x = wide.Source(left, j);
              pixels[6 * i + j] =
                  high.Holds(y) && wide.Holds(x)
                      ? images + ((image * high.length + y) * wide.length + x) *
                                     channels
                      : zeros;
            }
          }
          TransformInput(pixels.data(), channels,
                         {out.data + block * stride_, out.step});
        });
  }

  void WriteSums(Planes products, const Tile& tile, int64_t columns,
                 const matmul::Sink& sink) const {
    const int64_t height = geometry_.axes[1].outputs,
                  width = geometry_.axes[2].outputs;
    ForEachBlock(
        tile, [&](int64_t block, int64_t image, int64_t top, int64_t left) {
          TransformProducts(
              {products.data + block * strip_, products.step},
              {std::min<int64_t>(4, height - top),
               std::min<int64_t>(4, width - left), width, columns},
              sink.From((image * height + top) * width + left - tile.row, 0));
        });
  }

  conv::Geometry geometry_;
  int64_t panel_;
  int64_t strip_;
  int64_t stride_;  // From one block's channels to the next's.
  int64_t input_step_;
  int64_t filter_step_;
  int64_t product_step_;
};

}  // namespace

bool AllowsWinograd(const conv::Geometry& geometry) {
  const auto suits = [](const conv::Slide& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const auto& [deep, high, wide] = geometry.axes;
  // Bounds a thread's scratch memory to 36 MiB.
  constexpr int64_t kMaxLineElements = 1 << 18;
  return geometry.groups == 1 && deep.length == 1 && deep.window == 1 &&
         deep.outputs == 1 && deep.pad == 0 && suits(high) && suits(wide) &&
         BlocksAcross(geometry) <=
             kMaxLineElements / RoundUp(geometry.channels, 16);
}

bool RepaysWinograd(const conv::Geometry& geometry) {
  // Transforming the filter takes about as long as multiplying by three blocks.
  return AllowsWinograd(geometry) &&
         std::min(geometry.channels, geometry.features) >= 16 &&
         kPositions * (BlocksAcross(geometry) * BlocksDown(geometry) + 3) <
             7 * geometry.output_pixels();
}

MethodPtr MakeWinogradMethod(const conv::Geometry& geometry, int64_t panel) {
  return std::make_unique<WinogradMethod>(geometry, panel);
}

}  // namespace tensord::linear
