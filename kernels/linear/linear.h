// A dense or convolutional layer as it runs: with packed weights, and with the
// elementwise operations that follow it. The planner makes these of ConvSpec
// and MatMulSpec.

#ifndef TENSORD_KERNELS_LINEAR_LINEAR_H_
#define TENSORD_KERNELS_LINEAR_LINEAR_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/conv/conv.h"
#include "kernels/elementwise/elementwise.h"

namespace tensord {

// Its inputs are the activations, the weights, and the epilogue's operands.
// FLOAT32 and INT32 activations take weights of their own type. UINT8 ones take
// INT8 weights and give exact INT32 sums; their first operand is a UINT8[1, 1],
// the value of the padding.
struct LinearSpec {
  static constexpr std::string_view kName = "linear";

  enum class Method {
    kPanels,     // With the filter as PackSpec gives it.
    kDepthwise,  // FLOAT32, with one output for each channel. The filter is
                 // plain.
    kWinograd,  // As kPanels, for FLOAT32 and 3 x 3 windows with steps of 1. It
                // rounds more, and a NaN or an infinity spoils 4 x 4 outputs.
  };

  Method method = Method::kPanels;

  // With no spatial axes it is a dense layer, whose input is [rows, channels].
  ConvSpec conv;
  Dims filter;  // Its shape before packing.

  // The sums are a matrix, with a row for each pixel and a column for each
  // output. The program takes that as its input 0, and the operands after it:
  // matrices that have as many rows or one, and as many columns or one. It may
  // be empty, and is otherwise one that kernels/linear/chain.h can run.
  ElementwiseSpec epilogue;

  Dims shape;  // Of the result: any that has the matrix's elements.
};

// See kernels/core/kernel.h. Two inputs or more, none empty, and one output.
absl::StatusOr<InferredTypes> InferTypes(const LinearSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const LinearSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const LinearSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_LINEAR_LINEAR_H_
