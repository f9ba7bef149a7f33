// What convolutions and products have in common: their quantization and bias.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_LOWER_PRODUCTS_H_
#define TENSORD_SERVER_FORMATS_TFLITE_LOWER_PRODUCTS_H_

#include "absl/functional/function_ref.h"
#include "server/formats/tflite/op_context.h"

namespace tensord::formats::tflite_format {

// Which of the node's inputs is which.
struct LinearOperands {
  int input = 0;
  int weights = 1;
  int bias = 2;          // The node may leave it out.
  int feature_axis = 0;  // Of the weights: it becomes the result's last axis.
};

// Sums the products of floats, which have the shapes of the node's inputs.
using Multiply = absl::FunctionRef<Expr(const Expr& x, const Expr& weights)>;

// The product and the bias, as real numbers. With a quantized input, the
// factors are whole numbers and the scales apply to the sums. With a float one,
// quantized weights are dequantized.
Expr Linear(const OpContext& context, LinearOperands operands,
            Multiply multiply);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_LOWER_PRODUCTS_H_
