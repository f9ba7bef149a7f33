#include "server/formats/tflite/outline.h"

#include <algorithm>
#include <initializer_list>

#include "server/formats/tflite/lower.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

static_assert(kOmitted == OutlineNode::kOmitted);

// An operator that is not listed promises nothing.
ShapeRule RuleOf(file::Code code) {
  using enum file::Code;
  const auto is_one_of = [code](std::initializer_list<file::Code> codes) {
    return std::ranges::count(codes, code) > 0;
  };
  if (is_one_of({CAST,        QUANTIZE,     DEQUANTIZE,
                 ADD,         ADD_N,        SUB,
                 MUL,         DIV,          FLOOR_DIV,
                 FLOOR_MOD,   POW,          MINIMUM,
                 MAXIMUM,     SQUARE,       SQUARED_DIFFERENCE,
                 NEG,         ABS,          SIGN,
                 SQRT,        RSQRT,        EXP,
                 LOG,         LOGISTIC,     FLOOR,
                 CEIL,        ROUND,        RELU,
                 RELU6,       RELU_N1_TO_1, RELU_0_TO_1,
                 EQUAL,       NOT_EQUAL,    LESS,
                 LESS_EQUAL,  GREATER,      GREATER_EQUAL,
                 LOGICAL_AND, LOGICAL_OR,   LOGICAL_NOT,
                 SELECT_V2})) {
    return ShapeRule::kBroadcast;
  }
  if (is_one_of({SIN, COS, TANH, HARD_SWISH, LEAKY_RELU, PRELU, ELU, GELU})) {
    return ShapeRule::kBroadcast;
  }
  if (is_one_of({CONCATENATION, PACK, GATHER})) {
    return ShapeRule::kJoin;
  }
  if (is_one_of({MAX_POOL_2D, AVERAGE_POOL_2D, L2_POOL_2D, RESHAPE,
                 BROADCAST_TO, SLICE, STRIDED_SLICE, RESIZE_BILINEAR,
                 RESIZE_NEAREST_NEIGHBOR})) {
    return ShapeRule::kFixedRank;
  }
  if (is_one_of({PAD,
                 PADV2,
                 MIRROR_PAD,
                 TRANSPOSE,
                 SUM,
                 MEAN,
                 REDUCE_MAX,
                 REDUCE_MIN,
                 REDUCE_PROD,
                 REDUCE_ANY,
                 REDUCE_ALL,
                 ARG_MAX,
                 ARG_MIN,
                 EXPAND_DIMS,
                 TILE,
                 REVERSE_V2,
                 L2_NORMALIZATION,
                 SOFTMAX,
                 LOG_SOFTMAX,
                 TOPK_V2})) {
    return ShapeRule::kFixedAxes;
  }
  return ShapeRule::kUnknown;
}

}  // namespace

Outline OutlineOf(const Subgraph& subgraph) {
  Outline outline = {.inputs = subgraph.inputs, .outputs = subgraph.outputs};
  for (const SubgraphTensor& tensor : subgraph.tensors) {
    outline.constants.push_back(tensor.constant);
  }
  for (const SubgraphNode& node : subgraph.nodes) {
    outline.nodes.push_back(
        {node.inputs, node.outputs, RuleOf(node.op->code),
         [&subgraph, &node](const Values& inputs, GraphBuilder& builder) {
           return LowerNode(subgraph, node, inputs, builder);
         }});
  }
  return outline;
}

}  // namespace tensord::formats::tflite_format
