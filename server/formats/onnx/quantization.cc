#include "server/formats/onnx/quantization.h"

#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/reduce/reduce.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/products.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

constexpr DType kReal = DType::kFloat32;

// A scale or a zero point, ready to broadcast against a tensor of `shape`.
Expr Spread(const Emitter& emit, std::string_view field, Value parameter,
            DimsView shape, Granularity granularity) {
  const TensorType type = emit.builder().type(parameter);
  if (type.elements() == 1) return emit.Reshape(parameter, {});
  const int rank = static_cast<int>(shape.size());
  if (granularity == Granularity::kTensor || rank < 2) {
    return CheckLength(field, type.elements(), 1);
  }
  const int axis = granularity == Granularity::kRow      ? rank - 2
                   : granularity == Granularity::kColumn ? rank - 1
                                                         : 0;
  Dims vector(rank - axis, 1);
  vector[0] = shape[axis];
  if (type.rank() == 1 || type.shape == vector) {
    ABSL_RETURN_IF_ERROR(CheckLength(field, type.elements(), shape[axis]));
    return emit.Reshape(parameter, vector);
  }
  // Each matrix of a batch has its own.
  Dims batched(shape.begin(), shape.end());
  batched[granularity == Granularity::kRow ? rank - 1 : rank - 2] = 1;
  if (granularity != Granularity::kFirstAxis && type.shape == batched) {
    return parameter;
  }
  return Invalid(field, ": its shape ", ToString(type.shape),
                 " does not suit a tensor of shape ", ToString(shape));
}

absl::Status CheckEightBits(std::string_view field, DType dtype) {
  if (dtype == DType::kUint8 || dtype == DType::kInt8) return absl::OkStatus();
  return Invalid(field, ": ", dtype, " is not UINT8 or INT8");
}

Value InputOrOmitted(const NodeContext& context, std::string_view name) {
  return context.Has(name) ? *context[name] : kOmitted;
}

Expr Quantize(const Emitter& emit, const Expr& real, const Expr& scale,
              const Expr& zero_point) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(zero_point));
  const Expr steps = emit.Map(kRound, {emit.Map(kDiv, {real, scale})});
  return emit.Cast(emit.Map(kAdd, {steps, emit.Cast(zero_point, kReal)}),
                   type.dtype);
}

}  // namespace

Expr QuantizedTensor::Center(const Emitter& emit, DType dtype) const {
  return emit.Map(kSub,
                  {emit.Cast(stored, dtype), emit.Cast(zero_point, dtype)});
}

Expr QuantizedTensor::Dequantize(const Emitter& emit) const {
  return emit.Map(kMul, {Center(emit, kReal), scale});
}

QuantizedTensor ReadQuantized(const NodeContext& context, std::string_view name,
                              Granularity granularity) {
  return MakeQuantized(
      context, name, *context[name],
      InputOrOmitted(context, absl::StrCat(name, "_scale")),
      InputOrOmitted(context, absl::StrCat(name, "_zero_point")), granularity);
}

QuantizedTensor MakeQuantized(const Emitter& emit, std::string_view name,
                              Value stored, Value scale, Value zero_point,
                              Granularity granularity) {
  const TensorType type = emit.builder().type(stored);
  QuantizedTensor tensor = {stored, emit.Literal(1.0, kReal),
                            emit.Literal(int64_t{0}, type.dtype)};
  if (const absl::Status status = CheckEightBits(name, type.dtype);
      !status.ok()) {
    tensor.stored = status;
  }
  if (scale != kOmitted) {
    tensor.scale = emit.Cast(Spread(emit, absl::StrCat(name, "_scale"), scale,
                                    type.shape, granularity),
                             kReal);
  }
  if (zero_point != kOmitted) {
    const std::string field = absl::StrCat(name, "_zero_point");
    const DType dtype = emit.builder().type(zero_point).dtype;
    tensor.zero_point =
        dtype == type.dtype
            ? Spread(emit, field, zero_point, type.shape, granularity)
            : Invalid(field, ": ", dtype, " is not its tensor's ", type.dtype);
  }
  return tensor;
}

Expr QuantizeResult(const NodeContext& context, const Expr& real) {
  const auto number = [&](std::string_view name) {
    return Spread(context, name, *context[name], {}, Granularity::kTensor);
  };
  const Expr zero_point =
      context.Has("y_zero_point")
          ? number("y_zero_point")
          : context.Literal(int64_t{0}, context.type().dtype);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(zero_point));
  ABSL_RETURN_IF_ERROR(CheckEightBits("y_zero_point", type.dtype));
  return Quantize(context, real, context.Cast(number("y_scale"), kReal),
                  zero_point);
}

Expr MultiplyQuantized(const Emitter& emit, const QuantizedTensor& a,
                       const QuantizedTensor& b) {
  const Expr scale = emit.Map(kMul, {a.scale, b.scale});
  ABSL_ASSIGN_OR_RETURN(const TensorType right, emit.TypeOf(b.stored));
  ABSL_ASSIGN_OR_RETURN(const TensorType left, emit.TypeOf(a.stored));
  // The product lacks an axis that the scales may have.
  if (left.rank() == 1 || right.rank() == 1) {
    return formats::MatMul(emit, a.Dequantize(emit), b.Dequantize(emit));
  }
  const Expr sums =
      formats::MatMul(emit, a.Center(emit, kReal), b.Center(emit, kReal));
  return emit.Map(kMul, {sums, scale});
}

QuantizedTensor QuantizeByRange(const Emitter& emit, const Expr& real) {
  const auto bound = [&](ReduceKind kind, ElementOp op) {
    return emit.MapWith(op, emit.Add(ReduceSpec{.kind = kind}, {real}), 0.0);
  };
  const Expr least = bound(ReduceKind::kMin, kMin);
  const Expr range = emit.Map(kSub, {bound(ReduceKind::kMax, kMax), least});
  const Expr scale = emit.Map(
      kSelect, {emit.MapWith(kEqual, range, 0.0), emit.Literal(1.0, kReal),
                emit.MapWith(kDiv, range, 255.0)});
  const Expr zero_point = emit.Cast(
      emit.Map(kRound, {emit.Map(kNeg, {emit.Map(kDiv, {least, scale})})}),
      DType::kUint8);
  return {Quantize(emit, real, scale, zero_point), scale, zero_point};
}

}  // namespace tensord::formats::onnx_format
