#include "server/formats/common/products.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/matmul/matmul.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"

namespace tensord::formats {
namespace {

// The axes of `x` in order, if it has at least two.
absl::StatusOr<Dims> AxesOf(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  if (type.rank() < 2) {
    return Invalid("input: ", ToString(type), " needs at least two axes");
  }
  return Sequence(0, type.rank());
}

}  // namespace

Expr ToChannelsLast(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(Dims perm, AxesOf(emit, x));
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return emit.Add(TransposeSpec{std::move(perm)}, {x});
}

Expr ToChannelsFirst(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(Dims perm, AxesOf(emit, x));
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return emit.Add(TransposeSpec{std::move(perm)}, {x});
}

Expr TransposeMatrices(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(Dims perm, AxesOf(emit, x));
  std::reverse(perm.end() - 2, perm.end());
  return emit.Add(TransposeSpec{std::move(perm)}, {x});
}

Expr MatMul(const Emitter& emit, const Expr& a, const Expr& b) {
  ABSL_ASSIGN_OR_RETURN(const TensorType left, emit.TypeOf(a));
  ABSL_ASSIGN_OR_RETURN(const TensorType right, emit.TypeOf(b));
  Dims added;
  if (left.rank() == 1) added.push_back(-2);
  if (right.rank() == 1) added.push_back(-1);
  const Expr product =
      emit.Add(MatMulSpec{}, {left.rank() == 1 ? Unsqueeze(emit, a, {0}) : a,
                              right.rank() == 1 ? Unsqueeze(emit, b, {1}) : b});
  return Squeeze(emit, product, added);
}

Expr SplitHeads(const Emitter& emit, std::string_view field, const Expr& x,
                int64_t heads) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const Dims& shape = type.shape;
  if (type.rank() != 3 || heads < 1 || shape[2] % heads != 0) {
    return Invalid(field, ": ", ToString(type),
                   " is not [batch, tokens, width] with room for ", heads,
                   " equal heads");
  }
  return emit.Add(
      TransposeSpec{{0, 2, 1, 3}},
      {emit.Reshape(x, {shape[0], shape[1], heads, shape[2] / heads})});
}

Expr JoinHeads(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const Dims& shape = type.shape;
  return emit.Reshape(emit.Add(TransposeSpec{{0, 2, 1, 3}}, {x}),
                      {shape[0], shape[2], shape[1] * shape[3]});
}

Expr Conv(const Emitter& emit, const Expr& x, const Expr& filter, ConvSpec spec,
          ConvPadding padding) {
  ABSL_ASSIGN_OR_RETURN(const TensorType input, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(const TensorType weights, emit.TypeOf(filter));
  const size_t axes = std::max(input.rank() - 2, 0);
  for (Dims* list : {&spec.strides, &spec.dilations}) {
    if (list->empty()) list->assign(axes, 1);
  }
  for (Dims* list : {&spec.pads_begin, &spec.pads_end}) {
    if (list->empty()) list->assign(axes, 0);
  }
  if (padding != ConvPadding::kExplicit) {
    // Checks all else, with padding enough for any usual window.
    spec.pads_begin = spec.pads_end = Dims(axes, int64_t{1} << 31);
    ABSL_RETURN_IF_ERROR(InferTypes(spec, {input, weights}).status());
    for (size_t i = 0; i < axes; ++i) {
      const int64_t length = input.shape[i + 1], stride = spec.strides[i];
      const int64_t reach = (weights.shape[i] - 1) * spec.dilations[i] + 1;
      const int64_t total = std::max<int64_t>(
          (CeilDiv(length, stride) - 1) * stride + reach - length, 0);
      spec.pads_begin[i] = (total + (padding == ConvPadding::kSameLower)) / 2;
      spec.pads_end[i] = total - spec.pads_begin[i];
    }
  }
  return emit.Add(std::move(spec), {x, filter});
}

}  // namespace tensord::formats
