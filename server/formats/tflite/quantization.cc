#include "server/formats/tflite/quantization.h"

#include <cstdint>

namespace tensord::formats::tflite_format {

Expr Dequantize(const Emitter& emit, const Expr& stored,
                Quantization quantization, DType dtype) {
  const Expr steps = emit.MapWith(ElementOp::kSub, emit.Cast(stored, dtype),
                                  int64_t{quantization.zero_point});
  return emit.MapWith(ElementOp::kMul, steps, quantization.scale);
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
