// Constants, shapes, movement and If.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/call.h"

namespace tensord::formats::onnx_format {
namespace {

Expr Identity(const Call& call) { return call.input(); }

Expr ConstantValue(const Call& call) {
  const std::vector<Attribute>& attributes = call.node().attributes;
  ABSL_RETURN_IF_ERROR(CheckLength("attributes", attributes.size(), 1));
  return call[attributes[0].name];
}

Expr ConstantOfShape(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Dims shape, call.IntsOf("shape"));
  const Expr value = call.Has("value") ? call.Reshape(call["value"], {})
                                       : call.Literal(0.0, DType::kFloat32);
  return Expand(call, value, shape);
}

Expr Shape(const Call& call) {
  const Value shape =
      call.builder().AddConstant(Constant::Of(call.type().shape));
  return Slice(call, shape,
               {{0, call.Int("start"), call.Int("end", kMaxRank)}});
}

Expr Size(const Call& call) { return call.Int64(call.type().elements()); }

Expr RangeOf(const Call& call) {
  return Range(call, call.input(0), call.input(1), call.input(2));
}

Expr Reshape(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(Dims shape, call.IntsOf("shape"));
  const Dims from = call.type().shape;
  if (!call.Flag("allowzero")) {
    for (size_t axis = 0; axis < std::min(shape.size(), from.size()); ++axis) {
      if (shape[axis] == 0) shape[axis] = from[axis];
    }
  }
  return ReshapeInferring(call, call.input(), std::move(shape));
}

Expr Flatten(const Call& call) {
  const Dims shape = call.type().shape;
  int64_t axis = call.Int("axis", 1);
  if (axis != std::ssize(shape)) {
    ABSL_ASSIGN_OR_RETURN(axis, call.Axis(1));
  }
  return call.Reshape(call.input(), {Product(DimsView(shape).first(axis)),
                                     Product(DimsView(shape).subspan(axis))});
}

// For an operator that takes a tensor and one list.
Expr ByList(const Call& call,
            Expr (*move)(const Emitter&, const Expr&, DimsView)) {
  ABSL_ASSIGN_OR_RETURN(const Dims list,
                        call.IntsOf(InputsOf(*call.node().op)[1].name));
  return move(call, call.input(), list);
}

Expr SqueezeAxes(const Call& call) {
  return call.Has("axes") ? ByList(call, Squeeze)
                          : SqueezeAll(call, call.input());
}

Expr Concat(const Call& call) {
  return call.builder().Add(ConcatSpec{call.Int("axis", 1)}, call.inputs());
}

absl::StatusOr<Values> SplitAxis(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(0));
  ABSL_ASSIGN_OR_RETURN(Dims lengths, call.IntsOf("split"));
  if (lengths.empty()) {
    const int64_t pieces = std::ssize(call.node().outputs);
    ABSL_RETURN_IF_ERROR(
        CheckLength("outputs", pieces, call.Int("num_outputs", pieces)));
    int64_t left = call.type().shape[axis];
    const int64_t most = CeilDiv(left, pieces);
    for (int64_t i = 0; i < pieces; ++i) {
      left -= lengths.emplace_back(std::min(most, left));
    }
  }
  return Split(call, call.input(), axis, lengths);
}

Expr SliceAxes(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Dims starts, call.IntsOf("starts"));
  std::vector<Cut> cuts;
  for (const int64_t start : starts) cuts.push_back({std::ssize(cuts), start});
  for (const auto& [name, field] : {std::pair("ends", &Cut::end),
                                    {"axes", &Cut::axis},
                                    {"steps", &Cut::step}}) {
    if (!call.Has(name)) continue;
    ABSL_ASSIGN_OR_RETURN(const Dims list, call.IntsOf(name));
    ABSL_RETURN_IF_ERROR(CheckLength(name, list.size(), cuts.size()));
    for (size_t i = 0; i < cuts.size(); ++i) cuts[i].*field = list[i];
  }
  return Slice(call, call.input(), cuts);
}

Expr GatherAxis(const Call& call) {
  return Gather(call, call.input(0), call.input(1), call.Int("axis"));
}

Expr GatherNd(const Call& call) {
  const int64_t batch_dims = call.Int("batch_dims");
  return call.builder().Add(GatherSpec{batch_dims, batch_dims}, call.inputs());
}

Expr ByBlocks(const Call& call,
              Expr (*move)(const Emitter&, const Expr&, const Blocks&)) {
  return move(call, call.input(),
              {.size = call.Int("blocksize"),
               .pixel_major = call.Choice("mode", {true, false})});
}

// Only the branch that is taken becomes part of the graph.
absl::StatusOr<Values> If(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Scalar condition,
                        call.OneScalar("cond", call.input()));
  return call.Branch(ToDouble(condition) != 0 ? "then_branch" : "else_branch");
}

constexpr Operator kMovementTable[] = {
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
     "axis:int split:ints num_outputs:int", Operator::kAnyNumber},
    {"Slice", 1, SliceAxes, "data starts ends axes? steps?",
     "starts:ints ends:ints axes:ints"},
    {"Gather", 1, GatherAxis, "data indices", "axis:int"},
    {"GatherND", 11, GatherNd, "data indices", "batch_dims:int"},
    {"DepthToSpace", 1, With<ByBlocks, DepthToSpace>, "input",
     "blocksize!int mode:DCR|CRD"},
    {"SpaceToDepth", 1, With<ByBlocks, SpaceToDepth>, "input", "blocksize!int"},
    {"If", 1, If, "cond", "then_branch!graph else_branch!graph",
     Operator::kAnyNumber},
};

}  // namespace

absl::Span<const Operator> MovementOperators() { return kMovementTable; }

}  // namespace tensord::formats::onnx_format
