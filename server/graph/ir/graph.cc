#include "server/graph/ir/graph.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tensord {

void Merge(const Origins& more, Origins& origins) {
  Origins all;
  std::ranges::set_union(origins, more, std::back_inserter(all));
  origins.assign(all.end() - std::min(all.size(), kMaxOrigins), all.end());
}

std::vector<TensorType> Graph::types(const Values& values) const {
  std::vector<TensorType> result;
  result.reserve(values.size());
  for (const Value value : values) result.push_back(type(value));
  return result;
}

Value Graph::AddTensor(TensorType type) {
  tensors.push_back({std::move(type)});
  return static_cast<Value>(tensors.size() - 1);
}

Value Graph::AddConstant(Constant constant) {
  const Value value = AddTensor(constant.type());
  tensors[value].constant = std::move(constant);
  return value;
}

std::vector<int> Graph::CountReaders() const {
  std::vector<int> readers(tensors.size());
  for (const Node& node : nodes) {
    for (const Value input : node.inputs) ++readers[input];
  }
  for (const Value output : outputs) ++readers[output];
  return readers;
}

std::vector<const Node*> Graph::FindProducers() const {
  std::vector<const Node*> producers(tensors.size());
  for (const Node& node : nodes) {
    for (const Value output : node.outputs) producers[output] = &node;
  }
  return producers;
}

void Graph::Prune() {
  std::vector<bool> needed(tensors.size());
  for (const Value output : outputs) needed[output] = true;
  const auto computed = [&](Value value) {
    return needed[value] && !tensors[value].constant;
  };

  std::vector<Node> kept;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, computed)) continue;
    for (const Value input : node->inputs) needed[input] = true;
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  nodes = std::move(kept);

  for (size_t value = 0; value < tensors.size(); ++value) {
    if (!needed[value]) tensors[value].constant.reset();
  }
}

}  // namespace tensord
