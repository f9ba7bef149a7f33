#include "server/formats/tflite/quantization.h"

#include <cstdint>

#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord::formats::tflite_format {
namespace {

// A vector as `dtype`, ready to broadcast along `axis` of `x`.
Expr Along(const Emitter& emit, const Constant& vector, int axis, const Expr& x,
           DType dtype) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const int64_t count = vector.type().elements();
  if (axis < 0 || axis >= type.rank() || type.shape[axis] != count) {
    return Invalid("quantized_dimension: ", axis, " is not an axis of ",
                   ToString(type), " with a place for each of ", count,
                   " scales");
  }
  Dims shape(type.rank() - axis, 1);
  shape[0] = count;
  return emit.Cast(emit.Reshape(emit.builder().AddWeight(vector), shape),
                   dtype);
}

}  // namespace

Expr Dequantize(const Emitter& emit, const Expr& stored,
                Quantization quantization, DType dtype) {
  return emit.MapWith(ElementOp::kMul,
                      Center(emit, stored, quantization, dtype),
                      quantization.scale);
}

Expr Dequantize(const Emitter& emit, const Expr& stored,
                const ChannelQuantization& channels, DType dtype) {
  return emit.Map(ElementOp::kMul,
                  {Center(emit, stored, channels, dtype),
                   Along(emit, channels.scales, channels.axis, stored, dtype)});
}

Expr Center(const Emitter& emit, const Expr& stored, Quantization quantization,
            DType dtype) {
  return emit.MapWith(ElementOp::kSub, emit.Cast(stored, dtype),
                      int64_t{quantization.zero_point});
}

Expr Center(const Emitter& emit, const Expr& stored,
            const ChannelQuantization& channels, DType dtype) {
  return emit.Map(ElementOp::kSub, {emit.Cast(stored, dtype),
                                    Along(emit, channels.zero_points,
                                          channels.axis, stored, dtype)});
}

Expr Quantize(const Emitter& emit, const Expr& real, Quantization quantization,
              DType dtype) {
  const Expr steps =
      emit.Map(ElementOp::kRoundAway,
               {emit.MapWith(ElementOp::kDiv, real, quantization.scale)});
  return emit.Cast(
      emit.MapWith(ElementOp::kAdd, steps, int64_t{quantization.zero_point}),
      dtype);
}

}  // namespace tensord::formats::tflite_format
