#include "server/graph/passes/tiler.h"

#include <algorithm>

#include "kernels/copy/view.h"
#include "server/graph/ir/alias.h"

namespace tensord {
namespace {

// Each piece is a kernel to plan and to keep, perhaps with tables.
constexpr size_t kMaxPieces = 128;

// Tiles may overlap, and those in a pad's border need nothing, so one tile may
// take a few times its share of an intermediate.
constexpr int64_t kMaxShares = 3;

// What a piece does for a value: the second entry of its key.
enum Role { kCompute, kGather, kScatter };

}  // namespace

Tiler::Tiler(const Graph& graph, absl::Span<const Node* const> nodes,
             int64_t tiles, int64_t min_run_bytes)
    : graph_(graph),
      nodes_(nodes),
      tiles_(tiles),
      min_run_bytes_(min_run_bytes),
      spec_{.result = graph.type(nodes[0]->outputs[0])} {}

bool Tiler::AddTile(const Box& box) {
  const Value result = nodes_[0]->outputs[0];
  const Address output{TiledSpec::kOutput,
                       box.offset() * Width(spec_.result.dtype)};
  spec_.tiles.emplace_back();
  if (box.contiguous()) {
    if (!Compute(result, box, output)) return false;
  } else {
    if (!HasLongRuns(result, box)) return false;
    const std::optional<Operand> dense = Compute(result, box, std::nullopt);
    if (!dense) return false;
    AddLaunch({result, kScatter}, PlaceTileSpec{box.whole}, {*dense},
              {dense->type, output});
  }
  return pieces_.size() <= kMaxPieces;
}

Node Tiler::Finish() && {
  spec_.buffer_bytes = buffers_.size();
  Node tiled{std::move(spec_), std::move(inputs_), nodes_[0]->outputs};
  for (const Node* node : nodes_) Merge(node->origins, tiled.origins);
  return tiled;
}

std::optional<Tiler::Operand> Tiler::Compute(Value value, const Box& box,
                                             std::optional<Address> into) {
  const TensorType type = TypeOf(value, box);
  if (box.elements() == 0) return Operand{type, Allocate(type)};
  const auto node = std::ranges::find(
      nodes_, value, [](const Node* node) { return node->outputs[0]; });
  if (node == nodes_.end()) return Read(value, box);

  const TensorType& whole = graph_.type(value);
  if (box.whole != whole.shape ||
      box.elements() * tiles_ > kMaxShares * whole.elements()) {
    return std::nullopt;
  }
  TileInputs tile;
  for (const Value input : (*node)->inputs) {
    tile.boxes.push_back(Box::All(graph_.type(input).shape));
  }
  std::optional<Operation> cut = (*node)->operation.ForTile(box, tile);
  if (!cut) return std::nullopt;
  std::vector<Operand> inputs;
  for (size_t i = 0; i < tile.boxes.size(); ++i) {
    std::optional<Operand> input =
        Compute((*node)->inputs[i], tile.boxes[i], std::nullopt);
    if (!input) return std::nullopt;
    inputs.push_back(*std::move(input));
  }
  if (!into && cut->As<AliasSpec>()) {
    return Operand{type, inputs[0].address};
  }
  Operand output{type, into ? *into : Allocate(type)};
  Dims key = {value, kCompute};
  key.insert(key.end(), tile.variant.begin(), tile.variant.end());
  AddLaunch(std::move(key), *std::move(cut), inputs, output);
  return output;
}

std::optional<Tiler::Operand> Tiler::Read(Value value, const Box& box) {
  const int index =
      static_cast<int>(std::ranges::find(inputs_, value) - inputs_.begin());
  if (index == inputs_.size()) inputs_.push_back(value);
  const TensorType type = TypeOf(value, box);
  const Address start{index, box.offset() * Width(type.dtype)};
  if (box.contiguous()) return Operand{type, start};
  if (!HasLongRuns(value, box)) return std::nullopt;

  const ViewSpec view{box.shape, DenseStrides(box.whole)};
  int64_t span = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    span += (box.shape[axis] - 1) * view.strides[axis];
  }
  Operand dense{type, Allocate(type)};
  AddLaunch({value, kGather}, view,
            {{{type.dtype, {span}, type.quantization}, start}}, dense);
  return dense;
}

Tiler::Address Tiler::Allocate(const TensorType& type) {
  largest_buffer_ = std::max(largest_buffer_, type.bytes());
  return {TiledSpec::kBuffer, buffers_.Allocate(type.bytes())};
}

void Tiler::AddLaunch(Dims key, Operation operation,
                      absl::Span<const Operand> inputs, const Operand& output) {
  TiledSpec::Launch launch{.output = output.address};
  TiledSpec::Piece piece{std::move(operation)};
  key.insert(key.end(), output.type.shape.begin(), output.type.shape.end());
  spec_.traffic += output.type.bytes();
  for (const auto& [type, address] : inputs) {
    key.insert(key.end(), type.shape.begin(), type.shape.end());
    launch.inputs.push_back(address);
    piece.inputs.push_back(type);
    // A resize is handed all of an input, and reads its share.
    spec_.traffic += std::min(type.bytes(), largest_buffer_);
    if (address.memory == TiledSpec::kBuffer) {
      buffers_.Free(address.offset, type.bytes());
    }
  }
  const auto [entry, is_new] = pieces_.emplace(std::move(key), pieces_.size());
  if (is_new) spec_.pieces.push_back(std::move(piece));
  launch.piece = entry->second;
  spec_.tiles.back().push_back(std::move(launch));
}

TensorType Tiler::TypeOf(Value value, const Box& box) const {
  const TensorType& whole = graph_.type(value);
  return {whole.dtype, box.shape, whole.quantization};
}

bool Tiler::HasLongRuns(Value value, const Box& box) const {
  return box.run() * Width(graph_.type(value).dtype) >= min_run_bytes_;
}

}  // namespace tensord
