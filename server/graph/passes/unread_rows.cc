#include "server/graph/passes/unread_rows.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/copy/view.h"
#include "kernels/matmul/matmul.h"

namespace tensord {
namespace {

// A node that computes a box of its result from boxes of its inputs.
struct Narrowed {
  Operation operation;
  TileInputs inputs;
};

// The box that `view` copies, if that is what it does.
std::optional<Box> AsBox(const ViewSpec& view, const Dims& whole) {
  if (view.shape.size() != whole.size()) return std::nullopt;
  const Dims strides = DenseStrides(whole);
  Box box = {whole, whole, view.shape};
  for (int axis = 0; axis < box.rank(); ++axis) {
    box.begin[axis] = view.offset / strides[axis] % whole[axis];
    if (box.end(axis) > whole[axis] ||
        (box.shape[axis] > 1 && view.strides[axis] != strides[axis])) {
      return std::nullopt;
    }
  }
  return box;
}

// Products have no rule for tiles, since they cut their own.
bool CutRows(const Box& out, TileInputs& inputs) {
  const int axis = out.rank() - 2;
  if (out.elements() / out.shape[axis] != Product(out.whole) / out.whole[axis])
    return false;
  for (size_t i = 0; i < inputs.boxes.size();
       i += 3) {  // And attention's bias.
    Box& in = inputs.boxes[i];
    if (in.rank() >= 2 && in.whole.end()[-2] > 1)
      in.Follow(in.rank() - 2, out, axis);
  }
  return true;
}

class Narrower {
 public:
  explicit Narrower(Graph& graph)
      : graph_(graph),
        boxes_(graph.tensors.size()),
        plans_(graph.nodes.size()) {}

  void Run() {
    for (const Value output : graph_.outputs) Need(output, All(output));
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      plans_[i] = Narrow(graph_.nodes[i]);
      const Values& inputs = graph_.nodes[i].inputs;
      for (size_t k = 0; k < inputs.size(); ++k) {
        Need(inputs[k],
             plans_[i] ? plans_[i]->inputs.boxes[k] : All(inputs[k]));
      }
    }
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (plans_[i]) Rewrite(nodes[i], *plans_[i]);
      graph_.nodes.push_back(std::move(nodes[i]));
    }
  }

 private:
  Box All(Value value) const { return Box::All(graph_.type(value).shape); }

  void Need(Value value, const Box& more) {
    Box& box = boxes_[value] ? *boxes_[value] : boxes_[value].emplace(more);
    for (int axis = 0; axis < box.rank(); ++axis) {
      box.Set(axis, std::min(box.begin[axis], more.begin[axis]),
              std::max(box.end(axis), more.end(axis)));
    }
  }

  // Nothing if the node stays as it is, and reads all of each input.
  std::optional<Narrowed> Narrow(const Node& node) {
    const Value output = node.outputs[0];
    const auto empty = [&](Value v) { return graph_.type(v).elements() == 0; };
    if (!node.varies || node.outputs.size() > 1 || !boxes_[output] ||
        empty(output) || std::ranges::any_of(node.inputs, empty)) {
      return std::nullopt;
    }
    Box& out = *boxes_[output];
    if (const auto* view = node.operation.As<ViewSpec>()) {
      out = All(output);
      std::optional<Box> box = AsBox(*view, graph_.type(node.inputs[0]).shape);
      if (!box) return std::nullopt;
      return Narrowed{ViewSpec{out.shape, DenseStrides(out.shape)},
                      {{*std::move(box)}}};
    }
    // The copies that a cut needs would cost more than a small one saves.
    if (2 * out.elements() > Product(out.whole)) return std::nullopt;
    TileInputs inputs;
    for (const Value input : node.inputs) inputs.boxes.push_back(All(input));
    std::optional<Operation> cut;
    if (!node.operation.As<MatMulSpec>() &&
        !node.operation.As<AttentionSpec>()) {
      cut = node.operation.ForTile(out, inputs);
    } else if (CutRows(out, inputs)) {
      cut = node.operation;
    }
    for (size_t i = 0; cut && i < node.inputs.size(); ++i) {
      const Box& in = inputs.boxes[i];
      if (in.elements() == 0 || in.whole != graph_.type(node.inputs[i]).shape)
        cut.reset();
    }
    if (!cut) return std::nullopt;
    return Narrowed{*std::move(cut), std::move(inputs)};
  }

  void Rewrite(Node& node, const Narrowed& plan) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      node.inputs[i] =
          Slice(node.inputs[i], plan.inputs.boxes[i], node.origins);
    }
    node.operation = plan.operation;
    graph_.tensors[node.outputs[0]].type.shape = boxes_[node.outputs[0]]->shape;
  }

  // `value` is whole, or has been narrowed to its box.
  Value Slice(Value value, Box box, const Origins& origins) {
    TensorType type = graph_.type(value);
    if (type.shape == box.shape) return value;
    for (int axis = 0; type.shape != box.whole && axis < box.rank(); ++axis) {
      box.begin[axis] -= boxes_[value]->begin[axis];
    }
    box.whole = std::exchange(type.shape, box.shape);
    const Value slice = graph_.AddTensor(std::move(type));
    graph_.nodes.push_back(
        {ViewSpec{box.shape, DenseStrides(box.whole), box.offset()},
         {value},
         {slice},
         origins,
         /*varies=*/true});
    return slice;
  }

  Graph& graph_;
  std::vector<std::optional<Box>>
      boxes_;  // That hold all that is read of each.
  std::vector<std::optional<Narrowed>> plans_;
};

}  // namespace

Graph DropUnreadRows(Graph graph) {
  Narrower(graph).Run();
  return graph;
}

}  // namespace tensord
