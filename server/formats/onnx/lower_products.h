// What the float and the quantized operators have in common.

#ifndef TENSORD_SERVER_FORMATS_ONNX_LOWER_PRODUCTS_H_
#define TENSORD_SERVER_FORMATS_ONNX_LOWER_PRODUCTS_H_

#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

inline constexpr std::string_view kConvAttributes =
    "auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations:ints group:int "
    "kernel_shape:ints pads:ints strides:ints";

// Convolves by the node's attributes. `x` and `filter` are in ONNX's layouts,
// with the channels first, and so is the result.
Expr Convolve(const NodeContext& context, const Expr& x, const Expr& filter);

// A vector with an entry for each channel, ready to broadcast against `x`.
// Errors start with `field`.
Expr PerChannel(const Emitter& emit, std::string_view field, const Expr& vector,
                const Expr& x);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_LOWER_PRODUCTS_H_
