#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/resize/kernels.h"
#include "kernels/resize/row_kernel.h"

namespace tensord::resize {
namespace {

// A float32 sum of more terms could be off by more than the promised 2e-5.
constexpr int64_t kMaxTaps = 512;

// Rows go first, since that needs no shuffle and widens on the way. Scratch
// memory holds the block before it is narrowed, if it is, then the blended
// rows.
class BlendKernel final : public RowKernel {
 public:
  BlendKernel(const Layout& layout, Windows columns, const Needs& needs,
              const BlendLoops& loops)
      : RowKernel("simd:resize:blend", layout, std::move(columns), needs),
        loops_(loops),
        narrows_(needs.to != DType::kFloat32) {}

 private:
  void RunBlock(const RowRange& rows, std::byte* scratch,
                std::byte* out) const override {
    const int64_t elements = rows.count * out_row();
    auto* result = reinterpret_cast<float*>(narrows_ ? scratch : out);
    if (columns().windows.empty()) {
      loops_.rows(rows, out_row(), result);
    } else {
      float* blended = reinterpret_cast<float*>(scratch) +
                       (narrows_ ? RoundUp(elements, loops_.lanes) : 0);
      loops_.rows(rows, columns().in_length, blended);
      loops_.columns(blended, rows.count, columns(), result);
    }
    if (narrows_) loops_.narrow(result, elements, out);
  }

  BlendLoops loops_;
  bool narrows_;
};

}  // namespace

KernelPtr MakeBlendKernel(const Layout& layout, DType from, DType to,
                          int threads) {
  if (std::max(layout.rows.max_taps, layout.column_taps) > kMaxTaps) {
    return nullptr;
  }
  const BlendLoops loops = ChooseBlendLoops(from);
  std::optional<Windows> columns = layout.columns.empty()
                                       ? Windows{}
                                       : MakeBlendWindows(layout, loops.lanes);
  if (!columns) return nullptr;
  constexpr int64_t kFloatBytes = sizeof(float);
  const int64_t unrounded = to == DType::kFloat32 ? 0 : layout.out_row;
  const RowKernel::Needs needs = {
      .from = from,
      .to = to,
      .threads = threads,
      .skipped_bytes = columns->in_begin * Width(from),
      .row_bytes = (unrounded + columns->in_length) * kFloatBytes,
      .extra_bytes =
          (columns->taps * columns->pixel + 2 * loops.lanes) * kFloatBytes};
  return std::make_unique<BlendKernel>(layout, *std::move(columns), needs,
                                       loops);
}

}  // namespace tensord::resize
