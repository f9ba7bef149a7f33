// The arithmetic that ONNX's 8-bit operators are made of.

#ifndef TENSORD_SERVER_FORMATS_ONNX_QUANTIZATION_H_
#define TENSORD_SERVER_FORMATS_ONNX_QUANTIZATION_H_

#include <string_view>

#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

// Stands for (stored - zero_point) * scale. The scale is FLOAT32, and the zero
// point has the stored type. Both broadcast against what is stored.
struct QuantizedTensor {
  Expr stored;
  Expr scale;
  Expr zero_point;

  // stored - zero_point.
  Expr Center(const Emitter& emit, DType dtype) const;
  Expr Dequantize(const Emitter& emit) const;
};

// Which parts of a tensor may have a scale and a zero point of their own.
enum class Granularity { kTensor, kRow, kColumn, kFirstAxis };

// The node's 8-bit input `name`, with the inputs NAME_scale and
// NAME_zero_point. Those are 1 and 0 if it has none.
QuantizedTensor ReadQuantized(const NodeContext& context, std::string_view name,
                              Granularity granularity = Granularity::kTensor);

// The same, of values. Either of the last two may be kOmitted.
QuantizedTensor MakeQuantized(const Emitter& emit, std::string_view name,
                              Value stored, Value scale, Value zero_point,
                              Granularity granularity = Granularity::kTensor);

// Quantizes FLOAT32 numbers by the inputs y_scale and y_zero_point. Without the
// latter, the result has the type of the first input.
Expr QuantizeResult(const NodeContext& context, const Expr& real);

// The real product of two matrices, whose scales are of rows and of columns.
Expr MultiplyQuantized(const Emitter& emit, const QuantizedTensor& a,
                       const QuantizedTensor& b);

// As UINT8, with the least scale that covers 0 and every element.
QuantizedTensor QuantizeByRange(const Emitter& emit, const Expr& real);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_QUANTIZATION_H_
