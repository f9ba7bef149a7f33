// The operators that place or pick elements by their position.

#include <optional>

#include "absl/status/status_macros.h"
#include "kernels/cumsum/cumsum.h"
#include "kernels/scatter/scatter.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

Expr CumSum(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis,
                        context.OneInt("axis", context["axis"]));
  return context.Add(
      CumSumSpec{axis, context.Flag("exclusive"), context.Flag("reverse")},
      {context.input()});
}

Expr Trilu(const NodeContext& context) {
  const TensorType type = context.builder().EvaluateType(context.input());
  if (type.rank() < 2) {
    return Invalid("input: ", ToString(type), " needs at least two axes");
  }
  if (type.elements() == 0) return context.input();
  const Expr diagonals = context.Map(
      kSub, {Iota(context, type.shape.back()),
             Unsqueeze(context, Iota(context, type.shape.end()[-2]), {1})});
  const Expr k =
      context.Has("k") ? context.Reshape(context["k"], {}) : context.Int64(0);
  const Expr kept = context.Flag("upper", true)
                        ? context.Map(kLessOrEqual, {k, diagonals})
                        : context.Map(kLessOrEqual, {diagonals, k});
  return context.Map(kSelect,
                     {kept, context.input(), context.Literal(0.0, type.dtype)});
}

Expr OneHot(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const int64_t depth,
      context.OneInt("depth", context.Cast(context["depth"], DType::kInt64)));
  if (depth < 1) return Invalid("depth: ", depth, " is below 1");
  ABSL_RETURN_IF_ERROR(CheckLength("values", context.type(2).elements(), 2));
  const int rank = context.type().rank() + 1;
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        ResolveAxis("axis", context.Int("axis", -1), rank));
  const Expr given =
      Unsqueeze(context, context.Cast(context.input(), DType::kInt64), {axis});
  const Expr indices =
      context.Map(kSelect, {context.MapWith(kLess, given, int64_t{0}),
                            context.MapWith(kAdd, given, depth), given});
  const Expr classes =
      Unsqueeze(context, Iota(context, depth), Sequence(1, rank - axis));
  const auto value = [&](int64_t index) {
    return Gather(context, context.Reshape(context["values"], {2}),
                  context.Int64(index), 0);
  };
  return context.Map(
      kSelect, {context.Map(kEqual, {indices, classes}), value(1), value(0)});
}

Expr GatherElements(const NodeContext& context) {
  return context.builder().Add(GatherElementsSpec{context.Int("axis")},
                               context.inputs());
}

Expr Scatter(const NodeContext& context, bool by_element) {
  ScatterSpec spec{.reduction = static_cast<ScatterSpec::Reduction>(
                       context.Int("reduction"))};
  if (by_element) spec.axis = context.Int("axis");
  return context.builder().Add(spec, context.inputs());
}

constexpr std::string_view kScatterInputs = "data indices updates";

constexpr OpSchema kIndexingTable[] = {
    {"CumSum", 11, CumSum, "x axis", "exclusive:int reverse:int"},
    {"Trilu", 14, Trilu, "input k?", "upper:int"},
    {"OneHot", 9, OneHot, "indices depth values", "axis:int"},
    {"GatherElements", 11, GatherElements, "data indices", "axis:int"},
    {"Scatter", 9, With<Scatter, true>, kScatterInputs, "axis:int"},
    {"ScatterElements", 11, With<Scatter, true>, kScatterInputs,
     "axis:int reduction:none|add|mul|max|min"},
    {"ScatterND", 11, With<Scatter, false>, kScatterInputs,
     "reduction:none|add|mul|max|min"},
};

}  // namespace

absl::Span<const OpSchema> IndexingOperators() { return kIndexingTable; }

}  // namespace tensord::formats::onnx_format
