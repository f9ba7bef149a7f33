// Constants, shapes, movement and If.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

Expr Identity(const NodeContext& context) { return context.input(); }

Expr ConstantValue(const NodeContext& context) {
  const std::vector<NodeAttribute>& attributes = context.node().attributes;
  ABSL_RETURN_IF_ERROR(CheckLength("attributes", attributes.size(), 1));
  return context[attributes[0].name];
}

Expr ConstantOfShape(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims shape, context.IntsOf("shape"));
  const Expr value = context.Has("value")
                         ? context.Reshape(context["value"], {})
                         : context.Literal(0.0, DType::kFloat32);
  return Expand(context, value, shape);
}

Expr Shape(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Value shape, context.ShapeOf(context.input()));
  return Slice(context, shape,
               {{0, context.Int("start"), context.Int("end", kMaxRank)}});
}

Expr Size(const NodeContext& context) {
  return context.Int64(
      context.builder().EvaluateType(context.input()).elements());
}

Expr RangeOf(const NodeContext& context) {
  return Range(context, context.input(0), context.input(1), context.input(2));
}

Expr Reshape(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Dims shape, context.IntsOf("shape"));
  const Dims from = context.type().shape;
  if (!context.Flag("allowzero")) {
    for (size_t axis = 0; axis < std::min(shape.size(), from.size()); ++axis) {
      if (shape[axis] == 0) shape[axis] = from[axis];
    }
  }
  return ReshapeInferring(context, context.input(), std::move(shape));
}

Expr Flatten(const NodeContext& context) {
  const Dims shape = context.type().shape;
  int64_t axis = context.Int("axis", 1);
  if (axis != std::ssize(shape)) {
    ABSL_ASSIGN_OR_RETURN(axis, context.Axis(1));
  }
  return context.Reshape(context.input(),
                         {Product(DimsView(shape).first(axis)),
                          Product(DimsView(shape).subspan(axis))});
}

// For an operator that takes a tensor and one list.
Expr ByList(const NodeContext& context,
            Expr (*move)(const Emitter&, const Expr&, DimsView)) {
  ABSL_ASSIGN_OR_RETURN(
      const Dims list,
      context.IntsOf(DeclaredInputs(*context.node().op)[1].name));
  return move(context, context.input(), list);
}

Expr SqueezeAxes(const NodeContext& context) {
  return context.Has("axes") ? ByList(context, Squeeze)
                             : SqueezeAll(context, context.input());
}

Expr Concat(const NodeContext& context) {
  return context.builder().Add(ConcatSpec{context.Int("axis", 1)},
                               context.inputs());
}

absl::StatusOr<Values> SplitAxis(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(0));
  ABSL_ASSIGN_OR_RETURN(Dims lengths, context.IntsOf("split"));
  if (lengths.empty()) {
    const int64_t pieces = std::ssize(context.node().outputs);
    ABSL_RETURN_IF_ERROR(
        CheckLength("outputs", pieces, context.Int("num_outputs", pieces)));
    int64_t left = context.type().shape[axis];
    const int64_t most = CeilDiv(left, pieces);
    for (int64_t i = 0; i < pieces; ++i) {
      left -= lengths.emplace_back(std::min(most, left));
    }
  }
  return Split(context, context.input(), axis, lengths);
}

Expr SliceAxes(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims starts, context.IntsOf("starts"));
  std::vector<AxisSlice> slices;
  for (const int64_t start : starts)
    slices.push_back({std::ssize(slices), start});
  for (const auto& [name, field] : {std::pair("ends", &AxisSlice::end),
                                    {"axes", &AxisSlice::axis},
                                    {"steps", &AxisSlice::step}}) {
    if (!context.Has(name)) continue;
    ABSL_ASSIGN_OR_RETURN(const Dims list, context.IntsOf(name));
    ABSL_RETURN_IF_ERROR(CheckLength(name, list.size(), slices.size()));
    for (size_t i = 0; i < slices.size(); ++i) slices[i].*field = list[i];
  }
  return Slice(context, context.input(), slices);
}

Expr GatherAxis(const NodeContext& context) {
  return Gather(context, context.input(0), context.input(1),
                context.Int("axis"));
}

Expr GatherNd(const NodeContext& context) {
  const int64_t batch_dims = context.Int("batch_dims");
  return context.builder().Add(GatherSpec{batch_dims, batch_dims},
                               context.inputs());
}

Expr ByBlocks(const NodeContext& context,
              Expr (*move)(const Emitter&, const Expr&, const Blocks&)) {
  return move(context, context.input(),
              {.size = context.Int("blocksize"),
               .pixel_major = context.Choice("mode", {true, false})});
}

// Only the branch that is taken becomes part of the graph.
absl::StatusOr<Values> If(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Scalar condition,
                        context.OneScalar("cond", context.input()));
  return context.Branch(ToDouble(condition) != 0 ? "then_branch"
                                                 : "else_branch");
}

constexpr OpSchema kMovementTable[] = {
    {"Constant", 1, ConstantValue, "",
     "value:tensor value_int:int value_ints:ints value_float:float "
     "value_floats:floats"},
    {"ConstantOfShape", 9, ConstantOfShape, "shape", "value:tensor"},
    {"Identity", 1, Identity, "input"},
    {"Shape", 1, Shape, "data", "start:int end:int"},
    {"Size", 1, Size, "data"},
    {"Range", 11, RangeOf, "start limit delta", "stash_type:dtype"},
    {"Reshape", 5, Reshape, "data shape", "allowzero:int"},
    {"Flatten", 1, Flatten, "input", "axis:int"},
    {"Squeeze", 1, SqueezeAxes, "data axes?", "axes:ints"},
    {"Unsqueeze", 1, With<ByList, Unsqueeze>, "data axes", "axes:ints"},
    {"Expand", 8, With<ByList, Expand>, "input shape"},
    {"Tile", 6, With<ByList, Tile>, "input repeats"},
    {"Concat", 1, Concat, "inputs+", "axis:int"},
    {"Split", 2, SplitAxis, "input split?",
     "axis:int split:ints num_outputs:int", OpSchema::kAnyNumber},
    {"Slice", 1, SliceAxes, "data starts ends axes? steps?",
     "starts:ints ends:ints axes:ints"},
    {"Gather", 1, GatherAxis, "data indices", "axis:int"},
    {"GatherND", 11, GatherNd, "data indices", "batch_dims:int"},
    {"DepthToSpace", 1, With<ByBlocks, DepthToSpace>, "input",
     "blocksize!int mode:DCR|CRD"},
    {"SpaceToDepth", 1, With<ByBlocks, SpaceToDepth>, "input",
     "blocksize!int mode:DCR|CRD"},
    {"If", 1, If, "cond", "then_branch!graph else_branch!graph",
     OpSchema::kAnyNumber},
};

}  // namespace

absl::Span<const OpSchema> MovementOperators() { return kMovementTable; }

}  // namespace tensord::formats::onnx_format
