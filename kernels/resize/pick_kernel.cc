#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/resize/kernels.h"
#include "kernels/resize/row_kernel.h"
#include "kernels/simd/convert.h"

namespace tensord::resize {
namespace {

// Picks cells as they are stored, so that only those need widening.
class PickKernel final : public RowKernel {
 public:
  PickKernel(const Layout& layout, Windows columns, const Needs& needs,
             const PickLoop& loop)
      : RowKernel("simd:resize:pick", layout, std::move(columns), needs),
        loop_(loop),
        from_(needs.from),
        widens_(needs.from != needs.to) {}

 private:
  void RunBlock(const RowRange& rows, std::byte* scratch,
                std::byte* out) const override {
    std::byte* picked = widens_ ? scratch : out;
    if (columns().windows.empty()) {
      CopyRows(rows, picked);
    } else {
      loop_.run(rows, columns(), picked);
    }
    if (widens_) {
      simd::WidenToFloat(from_, picked, rows.count * out_row(),
                         reinterpret_cast<float*>(out));
    }
  }

  static void CopyRows(const RowRange& rows, std::byte* out) {
    RowCursor cursor(rows);
    for (int64_t y = 0; y < rows.count; ++y, cursor.Next()) {
      std::memcpy(out + y * rows.in_row_bytes, cursor.Source(*cursor.begin()),
                  rows.in_row_bytes);
    }
  }

  PickLoop loop_;
  DType from_;
  bool widens_;
};

}  // namespace

KernelPtr MakePickKernel(const Layout& layout, DType from, DType to,
                         int threads) {
  const PickLoop loop = ChoosePickLoop(Width(from));
  std::optional<Windows> columns =
      layout.columns.empty()
          ? Windows{}
          : MakePickWindows(layout, loop.lanes, loop.element_lanes);
  if (!columns) return nullptr;
  const RowKernel::Needs needs = {
      .from = from,
      .to = to,
      .threads = threads,
      .skipped_bytes = columns->in_begin / loop.element_lanes * Width(from),
      .row_bytes = from == to ? 0 : layout.out_row * Width(from)};
  return std::make_unique<PickKernel>(layout, *std::move(columns), needs, loop);
}

}  // namespace tensord::resize
