// What makes a program valid, and the types of its values.

#ifndef TENSORD_KERNELS_ELEMENTWISE_PROGRAM_H_
#define TENSORD_KERNELS_ELEMENTWISE_PROGRAM_H_

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/elementwise/elementwise.h"

namespace tensord::elementwise {

inline constexpr int kMaxInputs = ElementwiseSpec::kMaxInputs;
inline constexpr int kMaxInstructions = ElementwiseSpec::kMaxInstructions;

// Indexed like operands: the inputs, then the instructions' results.
using ValueTypes = absl::InlinedVector<DType, kMaxInputs + kMaxInstructions>;

// Checks everything but the inputs' shapes.
absl::StatusOr<ValueTypes> CheckProgram(const ElementwiseSpec& spec,
                                        TensorTypes inputs);

constexpr bool IsComparison(ElementOp op) {
  return op >= ElementOp::kEqual && op <= ElementOp::kLessOrEqual;
}

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_PROGRAM_H_
