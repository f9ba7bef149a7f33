// A tile of sums as its patches times a few panels of weights.

#include <memory>

#include "kernels/linear/method.h"
#include "kernels/linear/patches.h"
#include "kernels/matmul/gemm.h"

namespace tensord::linear {
namespace {

using matmul::Gemm;
using matmul::GemmShape;

class PanelMethod final : public Method {
 public:
  PanelMethod(const conv::Geometry& geometry, DType dtype, int64_t panel,
              Backend backend)
      : Method(TileProduct(geometry.output_rows(), geometry.groups,
                           geometry.features / geometry.groups,
                           PatchBytes(geometry, Width(dtype)), panel)),
        geometry_(geometry),
        width_(Width(dtype)),
        in_place_(IsPointwise(geometry) && geometry.depth() * width_ % 4 == 0),
        shape_{.dtype = dtype,
               .depth = PatchBytes(geometry, width_) / 4,
               .a_stride = (in_place_ ? geometry.channels * width_
                                      : PatchBytes(geometry, width_)) /
                           4,
               .b_stride = panel,
               .packed = true},
        gemms_(tiling(),
               [&](int64_t rows, int64_t columns) {
                 GemmShape shape = shape_;
                 shape.rows = rows;
                 shape.columns = columns;
                 return std::make_unique<Gemm>(
                     shape, matmul::PrefersOnednn(dtype, tiling().rows,
                                                  shape.depth, backend));
               }),
        gemm_bytes_(gemms_.Max(&Gemm::scratch_bytes)) {}

  std::string_view name() const override { return gemms_.whole().name(); }

  bool takes_any_sink() const override {
    return gemms_.Max(&Gemm::code_bytes) == 0;
  }

  int64_t scratch_bytes() const override {
    return gemm_bytes_ +
           (in_place_ ? 0
                      : tiling().tile_rows * shape_.depth * 4 + kPatchSlack);
  }

  int64_t table_bytes() const override {
    return gemms_.count() * gemms_.Max(&Gemm::code_bytes);
  }

  void Sum(const KernelArgs& args, const Tile& tile, bool new_band,
           std::byte* scratch, const matmul::Sink& sink) const override {
    std::byte* patches = scratch + gemm_bytes_;
    if (new_band && !in_place_) {
      GatherPatches(geometry_, tile, args.input(), width_,
                    width_ == 1 ? *args.input(2) : std::byte{0}, patches);
    }
    const std::byte* a = in_place_
                             ? args.input() + 4 * (tile.row * shape_.a_stride +
                                                   tile.group * shape_.depth)
                             : patches;
    const int64_t panel =
        tile.group * CeilDiv(tiling().columns, shape_.b_stride) +
        tile.column / shape_.b_stride;
    gemms_[tile].Run(a, args.input(1) + 4 * panel * shape_.panel_size(), sink,
                     scratch, args.upcoming);
  }

 private:
  conv::Geometry geometry_;
  int width_;
  bool in_place_;
  GemmShape shape_;  // But for the rows and columns, which are a tile's.
  ByTileShape<Gemm> gemms_;
  int64_t gemm_bytes_;
};

}  // namespace

MethodPtr MakePanelMethod(const conv::Geometry& geometry, DType dtype,
                          int64_t panel, Backend backend) {
  return std::make_unique<PanelMethod>(geometry, dtype, panel, backend);
}

}  // namespace tensord::linear
