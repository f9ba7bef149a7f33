#include "server/graph/passes/networks.h"

#include <algorithm>
#include <utility>

#include "kernels/conv/conv.h"
#include "kernels/matmul/matmul.h"
#include "server/graph/passes/channels_last.h"
#include "server/graph/passes/pack_layers.h"
#include "server/graph/passes/recognize.h"
#include "server/graph/passes/simplify.h"
#include "server/graph/passes/unread_rows.h"

namespace tensord {

Graph PrepareNetwork(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) {
        return node.operation.As<ConvSpec>() || node.operation.As<MatMulSpec>();
      })) {
    return graph;
  }
  graph = Rewriter::Apply(
      {Tidy, RecognizeActivation, RecognizeNorm, RecognizeAttention},
      std::move(graph));
  return PackLayers(DropUnreadRows(KeepChannelsLast(std::move(graph))));
}

}  // namespace tensord
