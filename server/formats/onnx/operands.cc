#include "server/formats/onnx/operands.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"

namespace tensord::formats::onnx_format {

Expr Widened(const Emitter& emit, std::string_view field, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  if (!IsFloat(type.dtype)) {
    return Invalid(field, ": expected floats, not ", type.dtype);
  }
  return type.dtype == DType::kFloat64 ? x : emit.Cast(x, DType::kFloat32);
}

absl::StatusOr<Values> Outputs(const NodeContext& context, Exprs results) {
  Values values;
  for (const Expr& result : results) {
    if (values.size() == context.node().outputs.size()) break;
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), result);
  }
  return values;
}

absl::Status CheckBroadcastsTo(const Emitter& emit, std::string_view field,
                               const Expr& x, DimsView shape) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const auto fits = [](int64_t from, int64_t to) {
    return from == 1 || from == to;
  };
  if (type.shape.size() <= shape.size() &&
      std::equal(type.shape.rbegin(), type.shape.rend(), shape.rbegin(),
                 fits)) {
    return absl::OkStatus();
  }
  return Invalid(field, ": ", ToString(type), " does not broadcast to ",
                 ToString(shape));
}

}  // namespace tensord::formats::onnx_format
