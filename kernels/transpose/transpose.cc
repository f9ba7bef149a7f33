#include "kernels/transpose/transpose.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/layout.h"
#include "kernels/copy/reorder.h"
#include "kernels/copy/table_limit.h"
#include "kernels/copy/view_kernel.h"
#include "kernels/onednn/primitive.h"

namespace tensord {
namespace transpose {
namespace {

// The output, as a view of the input.
absl::StatusOr<ViewSpec> AsView(const Dims& perm, const TensorType& input) {
  const int rank = input.rank();
  if (!perm.empty() && perm.size() != input.shape.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "perm: ", ToString(perm),
        " must be empty or have one entry for each of the ", rank, " axes"));
  }
  const Dims strides = DenseStrides(input.shape);
  ViewSpec view;
  bool taken[kMaxRank] = {};
  for (int i = 0; i < rank; ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const int axis,
        ResolveAxis("perm", perm.empty() ? rank - 1 - i : perm[i], rank));
    if (std::exchange(taken[axis], true)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "perm: ", ToString(perm), " names axis ", axis, " more than once"));
    }
    view.shape.push_back(input.shape[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

class OnednnTranspose final : public Kernel {
 public:
  explicit OnednnTranspose(copy::Reorder reorder)
      : Kernel(reorder.name()), reorder_(std::move(reorder)) {}

  int64_t scratch_bytes() const override { return reorder_.scratch_bytes(); }

  void Run(const KernelArgs& args) const override {
    reorder_.Run(args.input(), args.output(), args.scratch, args.pool);
  }

 private:
  copy::Reorder reorder_;
};

// Large matrices of 4-byte elements. With AVX2, oneDNN takes up to three times
// as long as our tiles, and longer than other libraries.
bool SuitsOnednn(const copy::Layout& layout, int width) {
  if (!onednn::UsesAvx512()) return false;
  if (width != 4 || layout.cell != 4 || layout.axes.size() != 2) return false;
  const int64_t rows = layout.axes[0].length;
  const int64_t columns = layout.axes[1].length;
  return std::min(rows, columns) >= 256 && rows % 16 == 0 &&
         columns % 16 == 0 && layout.bytes() >= 2 << 20 &&
         layout.bytes() <= 4 << 20;
}

}  // namespace
}  // namespace transpose

absl::StatusOr<InferredTypes> InferTypes(const TransposeSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  ABSL_ASSIGN_OR_RETURN(const ViewSpec view,
                        transpose::AsView(spec.perm, input));
  return InferredTypes{
      .outputs = {{input.dtype, view.shape, input.quantization}},
      .table_bytes = copy::MaxTableBytes(input.bytes())};
}

KernelPtr MakeKernel(const TransposeSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const ViewSpec view = *transpose::AsView(spec.perm, inputs[0]);
  const int width = Width(inputs[0].dtype);
  const copy::Layout layout = copy::Simplify(view.shape, view.strides, width);
  if (options.backend == Backend::kOnednn ||
      (options.backend == Backend::kAuto &&
       transpose::SuitsOnednn(layout, width))) {
    if (std::optional<copy::Reorder> reorder = copy::Reorder::Plan(
            layout.axes, layout.cell, width, options.threads)) {
      return std::make_unique<transpose::OnednnTranspose>(*std::move(reorder));
    }
  }
  return copy::MakeViewKernel("transpose", view, width, options.backend);
}

Dims Permutation(const TransposeSpec& spec, int rank) {
  Dims perm(rank);
  for (int i = 0; i < rank; ++i) {
    perm[i] = spec.perm.empty() ? rank - 1 - i : FromFront(spec.perm[i], rank);
  }
  return perm;
}

Attributes AttributesOf(const TransposeSpec& spec) {
  const auto& [perm] = spec;
  return Attributes().Ints("perm", perm);
}

bool CutToTile(TransposeSpec& spec, const Box& out, TileInputs& inputs) {
  const Dims perm = Permutation(spec, out.rank());
  for (int axis = 0; axis < out.rank(); ++axis) {
    inputs.boxes[0].Follow(perm[axis], out, axis);
  }
  return true;
}

}  // namespace tensord
