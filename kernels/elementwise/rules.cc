// What the planner knows about elementwise. See kernels/core/rules.h.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/elementwise/elementwise.h"

namespace tensord {

Attributes AttributesOf(const ElementwiseSpec& spec) {
  constexpr std::string_view kOps =
      "cast neg abs sign sqrt reciprocal exp log sigmoid floor ceil round "
      "round_away expm1 erf tanh sin cos atan gelu gelu_tanh silu hard_swish "
      "softplus add sub mul min max prelu div floor_div rem floor_mod pow "
      "equal not_equal less less_or_equal not and or xor select";
  const auto print = [&](std::string* out, const Instruction& instruction) {
    const auto& [op, operands, to] = instruction;
    absl::StrAppend(out, Attributes::Word(kOps, static_cast<size_t>(op)), "(",
                    absl::StrJoin(operands, ", "));
    if (op == ElementOp::kCast) absl::StrAppend(out, ", ", to);
    *out += ")";
  };
  const auto& [program] = spec;
  return Attributes().Text(
      "program", absl::StrCat("{", absl::StrJoin(program, "; ", print), "}"));
}

bool CutToTile(ElementwiseSpec&, const Box& out, TileInputs& inputs) {
  for (Box& in : inputs.boxes) {
    for (int axis = 0; axis < in.rank(); ++axis) {
      if (in.whole[axis] > 1) {
        in.Follow(axis, out, axis + out.rank() - in.rank());
      }
    }
  }
  return true;
}

}  // namespace tensord
