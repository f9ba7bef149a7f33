// Converts between real numbers and the integers that stand for them.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_QUANTIZATION_H_
#define TENSORD_SERVER_FORMATS_TFLITE_QUANTIZATION_H_

#include "kernels/core/tensor_type.h"
#include "server/formats/common/emitter.h"
#include "server/formats/tflite/subgraph.h"

namespace tensord::formats::tflite_format {

// scale * (stored - zero_point), computed in the float type `dtype`.
Expr Dequantize(const Emitter& emit, const Expr& stored,
                Quantization quantization, DType dtype);
Expr Dequantize(const Emitter& emit, const Expr& stored,
                const ChannelQuantization& channels, DType dtype);

// The same without the scale.
Expr Center(const Emitter& emit, const Expr& stored, Quantization quantization,
            DType dtype);
Expr Center(const Emitter& emit, const Expr& stored,
            const ChannelQuantization& channels, DType dtype);

// The inverse of Dequantize(), as the integer type `dtype`. Rounds halves away
// from zero, and saturates.
Expr Quantize(const Emitter& emit, const Expr& real, Quantization quantization,
              DType dtype);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_QUANTIZATION_H_
