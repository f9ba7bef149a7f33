#include "server/formats/onnx/lower_selection.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/nms/nms.h"
#include "kernels/nonzero/nonzero.h"
#include "kernels/reduce/reduce.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"
#include "server/graph/ir/awaited.h"

namespace tensord::formats::onnx_format {
namespace {

// Each first node gives a count, and what the second needs besides.

absl::StatusOr<Values> CountMask(const Emitter& emit, const Expr& mask) {
  const Expr count = emit.Add(ReduceSpec{.kind = ReduceKind::kSum},
                              {emit.Cast(mask, DType::kInt32)});
  return Collect({count, mask});
}

absl::StatusOr<Values> CountNonZero(const NodeContext& context) {
  return CountMask(context, context.Cast(context["X"], DType::kBool));
}

absl::StatusOr<Values> CountCompressed(const NodeContext& context) {
  const TensorType condition = context.type(1);
  if (condition.dtype != DType::kBool || condition.rank() != 1) {
    return Invalid("condition: ", ToString(condition), " is not a BOOL vector");
  }
  int64_t length = context.type().elements();
  if (context.Has("axis")) {
    ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(0));
    length = context.type().shape[axis];
  }
  return CountMask(context,
                   Slice(context, context["condition"], {{0, 0, length}}));
}

// The limit and the thresholds stay tensors, so one plan serves any that a
// request may give.
absl::StatusOr<Values> SuppressIntoRows(const NodeContext& context) {
  const int64_t format = context.Int("center_point_box");
  if (format != 0 && format != 1) {
    return Invalid("center_point_box: ", format, " is neither 0 nor 1");
  }
  const auto or_zero = [&](std::string_view name, DType dtype) {
    return context.Has(name) ? context[name] : context.Literal(0.0, dtype);
  };
  ABSL_ASSIGN_OR_RETURN(
      Values inputs,
      Collect({context["boxes"], context["scores"],
               or_zero("max_output_boxes_per_class", DType::kInt64),
               or_zero("iou_threshold", DType::kFloat32)}));
  if (context.Has("score_threshold")) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), context["score_threshold"]);
  }
  // Types that are wrong are for the operation to refuse.
  const TensorType boxes = context.type();
  int64_t capacity = boxes.rank() == 3 ? boxes.shape[1] : 0;
  const std::optional<Constant> limit = context.builder().ConstantOf(inputs[2]);
  if (limit && limit->type().dtype == DType::kInt64 &&
      limit->type().elements() == 1) {
    capacity = std::clamp<int64_t>(std::get<int64_t>((*limit)[0]), 0, capacity);
  }
  return context.builder().AddMultiple(NmsSpec{capacity, format == 1},
                                       std::move(inputs));
}

// Evaluating it would make shape inputs of a request's data wherever those are
// small, and so take a new plan for every request.
absl::StatusOr<int64_t> KnownCount(const NodeContext& context) {
  const Value count = context.input(0);
  if (context.builder().ConstantOf(count)) {
    return context.OneInt("count", count);
  }
  return Awaiting(count, absl::FailedPreconditionError(
                             "count: it is known only once the graph has run"));
}

Expr FindNonZero(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int64_t count, KnownCount(context));
  return context.Add(NonZeroSpec{count}, {context["mask"]});
}

Expr GatherCompressed(const NodeContext& context) {
  const Expr indices = Squeeze(context, FindNonZero(context), {0});
  const Expr input =
      context.Has("axis")
          ? context["input"]
          : context.Reshape(context["input"], {context.type(2).elements()});
  return Gather(context, input, indices, context.Int("axis"));
}

Expr TrimRows(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int64_t count, KnownCount(context));
  return Slice(context, context["rows"], {{0, 0, count}});
}

constexpr OpSchema kSelectionTable[] = {
    {"NonZero", 9, CountNonZero, "X"},
    {"Compress", 9, CountCompressed, "input condition", "axis:int"},
    {"NonMaxSuppression", 10, SuppressIntoRows,
     "boxes scores max_output_boxes_per_class? iou_threshold? score_threshold?",
     "center_point_box:int"},
};

// Each takes the results of the first node, then any of its inputs by name.
constexpr OpSchema kSecondNodes[] = {
    {"NonZero", 9, FindNonZero, "count mask"},
    {"Compress", 9, GatherCompressed, "count mask input"},
    {"NonMaxSuppression", 10, TrimRows, "count rows"},
};

void SplitSelectionsIn(Body& body, Program& program) {
  std::vector<ProgramNode> nodes;
  for (ProgramNode& node : body.nodes) {
    for (NodeAttribute& attribute : node.attributes) {
      if (Body* branch = std::get_if<Body>(&attribute.value)) {
        SplitSelectionsIn(*branch, program);
      }
    }
    const OpSchema* second =
        std::ranges::find(kSecondNodes, node.op->name, &OpSchema::name);
    if (second != std::end(kSecondNodes)) {
      const TensorId count = static_cast<TensorId>(program.initializers.size());
      program.initializers.resize(count + 2);
      ProgramNode& first = nodes.emplace_back(node);
      node.op = second;
      node.inputs = first.outputs = {count, count + 1};
      const std::vector<FormalParameter> inputs = DeclaredInputs(*second);
      for (size_t i = 2; i < inputs.size(); ++i) {
        node.inputs.push_back(first.input(inputs[i].name));
      }
    }
    nodes.push_back(std::move(node));
  }
  body.nodes = std::move(nodes);
}

}  // namespace

absl::Span<const OpSchema> SelectionOperators() { return kSelectionTable; }

void SplitSelections(Program& program) {
  SplitSelectionsIn(program.main, program);
}

}  // namespace tensord::formats::onnx_format
