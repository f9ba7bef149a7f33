#include "server/formats/onnx/outline.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/container/btree_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "server/formats/onnx/lower.h"
#include "server/graph/ir/awaited.h"

namespace tensord::formats::onnx_format {
namespace {

static_assert(kOmitted == OutlineNode::kOmitted);

// An operator that is not listed promises nothing.
constexpr std::pair<ShapeRule, std::string_view> kShapeRules[] = {
    {ShapeRule::kBranch, "If"},
    {ShapeRule::kFixedAxes,
     "BatchNormalization LayerNormalization SimplifiedLayerNormalization "
     "RMSNormalization InstanceNormalization GroupNormalization "
     "LpNormalization MeanVarianceNormalization LRN"},
    {ShapeRule::kBroadcast,
     "Identity Cast Add Sub Mul Div Mod Pow Neg Abs Sign Sqrt Reciprocal Exp "
     "Log Floor Ceil Round Min Max Relu Sigmoid Equal Less LessOrEqual Greater "
     "GreaterOrEqual And Or Xor Not Where"},
    {ShapeRule::kBroadcast,
     "Erf Sin Cos Tan Atan Sum Mean IsNaN IsInf Tanh Softplus HardSwish Gelu "
     "Swish Mish Softsign HardSigmoid LeakyRelu ThresholdedRelu Elu Celu Selu"},
    {ShapeRule::kFixedAxes, "PRelu Dropout CumSum Trilu"},
    {ShapeRule::kJoin, "Concat Gather"},
    {ShapeRule::kFixedRank,
     "MaxPool AveragePool LpPool Resize Upsample Reshape Expand Slice Split"},
    {ShapeRule::kFixedRank, "Conv ConvTranspose DFT STFT"},
    {ShapeRule::kFixedAxes,
     "Pad Transpose ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd "
     "ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp ArgMax "
     "ArgMin GlobalMaxPool GlobalAveragePool GlobalLpPool Flatten Squeeze "
     "Unsqueeze Tile Clip QuantizeLinear DequantizeLinear Softmax LogSoftmax "
     "TopK"},
};

ShapeRule RuleOf(const ProgramNode& node) {
  const std::string_view name = node.op->name;
  // The first aligns axes in its own way, and the second drops any of length 1.
  if (node.Has("broadcast") || (name == "Squeeze" && !node.Has("axes"))) {
    return ShapeRule::kUnknown;
  }
  for (const auto& [rule, names] : kShapeRules) {
    for (const std::string_view listed : absl::StrSplit(names, ' ')) {
      if (listed == name) return rule;
    }
  }
  return ShapeRule::kUnknown;
}

// Adds what the branches of `node` read from outside of it.
void FindCaptured(const ProgramNode& node,
                  absl::btree_set<TensorId>& captured) {
  for (const NodeAttribute& attribute : node.attributes) {
    const Body* branch = std::get_if<Body>(&attribute.value);
    if (branch == nullptr) continue;
    captured.insert(branch->outputs.begin(), branch->outputs.end());
    for (const ProgramNode& inner : branch->nodes) {
      captured.insert(inner.inputs.begin(), inner.inputs.end());
      FindCaptured(inner, captured);
    }
    for (const ProgramNode& inner : branch->nodes) {
      for (const TensorId id : inner.outputs) captured.erase(id);
    }
  }
}

OutlineNode OutlineOf(const Program& program, const ProgramNode& node) {
  absl::btree_set<TensorId> captured;
  FindCaptured(node, captured);
  Dims reads(node.inputs.begin(), node.inputs.end());
  reads.insert(reads.end(), captured.begin(), captured.end());
  const auto lower = [&program, &node, reads](
                         const Values& inputs,
                         GraphBuilder& builder) -> absl::StatusOr<Values> {
    ProgramLowerer lowerer(program, builder);
    for (size_t i = 0; i < reads.size(); ++i) {
      lowerer.Write(static_cast<TensorId>(reads[i]), inputs[i]);
    }
    absl::StatusOr<Values> results = lowerer.Lower(node);
    if (!AwaitedValue(results.status())) return results;
    // No fault, since the model will be cut here.
    return absl::FailedPreconditionError(results.status().message());
  };
  return {reads, Dims(node.outputs.begin(), node.outputs.end()), RuleOf(node),
          lower};
}

}  // namespace

Outline OutlineOf(const Program& program) {
  Outline outline = {
      .constants = program.initializers,
      .inputs = Dims(program.inputs.begin(), program.inputs.end()),
      .outputs =
          Dims(program.main.outputs.begin(), program.main.outputs.end())};
  for (const ProgramNode& node : program.main.nodes) {
    outline.nodes.push_back(OutlineOf(program, node));
  }
  return outline;
}

}  // namespace tensord::formats::onnx_format
