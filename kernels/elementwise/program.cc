#include "kernels/elementwise/program.h"

#include <iterator>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord::elementwise {
namespace {

struct Domain {
  std::string_view name;
  bool (*holds)(DType);
};

constexpr Domain kAny = {"any type", [](DType) { return true; }};
constexpr Domain kNumbers = {"numbers",
                             [](DType t) { return t != DType::kBool; }};
constexpr Domain kFloats = {"floats", IsFloat};
constexpr Domain kBools = {"BOOL", [](DType t) { return t == DType::kBool; }};

struct Signature {
  std::string_view name;
  int arity;
  Domain domain;
};

// In the order of ElementOp.
constexpr Signature kSignatures[] = {
    {"Cast", 1, kAny},
    {"Neg", 1, kNumbers},
    {"Abs", 1, kNumbers},
    {"Sign", 1, kNumbers},
    {"Sqrt", 1, kFloats},
    {"Reciprocal", 1, kFloats},
    {"Exp", 1, kFloats},
    {"Log", 1, kFloats},
    {"Sigmoid", 1, kFloats},
    {"Floor", 1, kFloats},
    {"Ceil", 1, kFloats},
    {"Round", 1, kFloats},
    {"RoundAway", 1, kFloats},
    {"Expm1", 1, kFloats},
    {"Erf", 1, kFloats},
    {"Tanh", 1, kFloats},
    {"Sin", 1, kFloats},
    {"Cos", 1, kFloats},
    {"Atan", 1, kFloats},
    {"Gelu", 1, kFloats},
    {"GeluTanh", 1, kFloats},
    {"Silu", 1, kFloats},
    {"HardSwish", 1, kFloats},
    {"Softplus", 1, kFloats},
    {"Add", 2, kNumbers},
    {"Sub", 2, kNumbers},
    {"Mul", 2, kNumbers},
    {"Min", 2, kNumbers},
    {"Max", 2, kNumbers},
    {"PRelu", 2, kNumbers},
    {"Div", 2, kNumbers},
    {"FloorDiv", 2, kNumbers},
    {"Rem", 2, kNumbers},
    {"FloorMod", 2, kNumbers},
    {"Pow", 2, kNumbers},
    {"Equal", 2, kAny},
    {"NotEqual", 2, kAny},
    {"Less", 2, kNumbers},
    {"LessOrEqual", 2, kNumbers},
    {"Not", 1, kBools},
    {"And", 2, kBools},
    {"Or", 2, kBools},
    {"Xor", 2, kBools},
    {"Select", 3, kAny},
};
static_assert(std::size(kSignatures) ==
              static_cast<int>(ElementOp::kSelect) + 1);

absl::Status CheckCount(std::string_view field, size_t count, int limit) {
  if (count == 0) return Invalid(field, ": must not be empty");
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      field, ": a length of ", count, " is over the limit of ", limit));
}

// Checks that `instruction` is well formed, with `known` values before it.
absl::Status CheckForm(const Instruction& instruction, int known) {
  const int op = static_cast<int>(instruction.op);
  if (op < 0 || op >= std::ssize(kSignatures)) {
    return Invalid("program: ", op, " is not an operation");
  }
  const Signature& signature = kSignatures[op];
  if (instruction.operands.size() != signature.arity) {
    return Invalid("program: the number of operands of ", signature.name,
                   " is ", signature.arity, ", not ",
                   instruction.operands.size());
  }
  for (const int operand : instruction.operands) {
    if (operand < 0 || operand >= known) {
      return Invalid("program: operand ", operand, " of ", signature.name,
                     " is not one of the ", known, " values before it");
    }
  }
  const int to = static_cast<int>(instruction.to);
  if (to >= std::ssize(kAllDTypes)) {
    return Invalid("program: ", to, " is not a type");
  }
  return absl::OkStatus();
}

absl::StatusOr<DType> ResultType(const Instruction& instruction,
                                 const ValueTypes& types) {
  const ElementOp op = instruction.op;
  const Signature& signature = kSignatures[static_cast<int>(op)];
  absl::Span<const int> operands = instruction.operands;
  if (op == ElementOp::kSelect) {
    if (types[operands[0]] != DType::kBool) {
      return Invalid("inputs: Select takes a BOOL condition, not ",
                     Name(types[operands[0]]));
    }
    operands.remove_prefix(1);
  }
  const DType first = types[operands.front()];
  const DType last = types[operands.back()];
  for (const DType type : {first, last}) {
    if (!signature.domain.holds(type)) {
      return Invalid("inputs: ", signature.name, " takes ",
                     signature.domain.name, ", not ", Name(type));
    }
  }
  if (first != last && op != ElementOp::kPow) {
    return Invalid("inputs: ", signature.name,
                   " takes operands of one type, not ", Name(first), " and ",
                   Name(last));
  }
  if (op == ElementOp::kCast) return instruction.to;
  return IsComparison(op) ? DType::kBool : first;
}

}  // namespace

absl::StatusOr<ValueTypes> CheckProgram(const ElementwiseSpec& spec,
                                        TensorTypes inputs) {
  ABSL_RETURN_IF_ERROR(CheckCount("inputs", inputs.size(), kMaxInputs));
  ABSL_RETURN_IF_ERROR(
      CheckCount("program", spec.program.size(), kMaxInstructions));
  ValueTypes types;
  for (const TensorType& input : inputs) types.push_back(input.dtype);
  for (const Instruction& instruction : spec.program) {
    ABSL_RETURN_IF_ERROR(CheckForm(instruction, types.size()));
    ABSL_ASSIGN_OR_RETURN(const DType type, ResultType(instruction, types));
    types.push_back(type);
  }
  return types;
}

}  // namespace tensord::elementwise
