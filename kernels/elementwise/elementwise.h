// Arithmetic on each element of broadcast tensors.

#ifndef TENSORD_KERNELS_ELEMENTWISE_ELEMENTWISE_H_
#define TENSORD_KERNELS_ELEMENTWISE_ELEMENTWISE_H_

#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// Operands have one type, which is also the result's, unless a comment says
// otherwise. Integers wrap around, and NaN propagates.
enum class ElementOp {
  // To any type. Floats truncate toward zero and saturate, with NaN giving 0;
  // integers wrap around; anything but 0 is true.
  kCast,

  kNeg,
  kAbs,
  kSign,

  // Floats only. kRound takes halves to even, and kRoundAway away from zero.
  kSqrt,
  kReciprocal,
  kExp,
  kLog,
  kSigmoid,
  kFloor,
  kCeil,
  kRound,
  kRoundAway,
  kExpm1,
  kErf,
  kTanh,
  kSin,
  kCos,
  kAtan,

  // Activations, of floats only. Each gives 0 for minus infinity. In FLOAT32,
  // the two GELUs have an absolute error of a few 1e-7, however small they are.
  kGelu,       // x (1 + erf(x / sqrt(2))) / 2
  kGeluTanh,   // x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  kSilu,       // x sigmoid(x)
  kHardSwish,  // x clamp(x + 3, 0, 6) / 6
  kSoftplus,   // log(1 + e^x)

  kAdd,
  kSub,
  kMul,
  kMin,
  kMax,
  kPRelu,  // The first operand, times the second where it is negative.

  // An integer divided by 0 gives 0.
  kDiv,  // Integers truncate toward zero.
  kFloorDiv,
  kRem,       // Has the dividend's sign, as in C.
  kFloorMod,  // Has the divisor's sign, as in Python.

  kPow,  // The exponent may have any type but BOOL.

  // These give BOOL.
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,

  // BOOL only.
  kNot,
  kAnd,
  kOr,
  kXor,

  kSelect,  // Of a BOOL and two others: the first of them where it is true.
};

struct Instruction {
  ElementOp op;

  // Of n inputs, operand i < n is input i, and n + j is instruction j's result.
  absl::InlinedVector<int, 3> operands;

  DType to = DType::kFloat32;  // For kCast.
};

// Evaluates `program` for each element of the inputs, broadcast as in NumPy,
// and gives the last instruction's result. It sees stored values: any
// quantization is ignored, and the result has none.
//
// Each instruction rounds to its own type, so joining two programs changes no
// bit. Quantizing is a program too: divide, round, add the zero point and cast.
struct ElementwiseSpec {
  static constexpr std::string_view kName = "elementwise";
  static constexpr int kMaxInputs = 16;
  static constexpr int kMaxInstructions = 32;

  std::vector<Instruction> program;
};

// See kernels/core/kernel.h. One input or more, one output.
absl::StatusOr<InferredTypes> InferTypes(const ElementwiseSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ElementwiseSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ElementwiseSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(ElementwiseSpec& spec, const Box& out, TileInputs& inputs);

}  // namespace tensord

#endif  // TENSORD_KERNELS_ELEMENTWISE_ELEMENTWISE_H_
