#include "server/graph/passes/fuse.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "server/graph/ir/alias.h"
#include "server/graph/passes/fuse_epilogues.h"
#include "server/graph/passes/join_programs.h"
#include "server/graph/passes/tiler.h"

namespace tensord {
namespace {

// These bound the time that planning takes. Past the second, tiles grow.
constexpr size_t kMaxTreeNodes = 8;
constexpr int64_t kMaxTiles = 1024;

// The root first. See Tiler.
using Tree = std::vector<const Node*>;

// Divides each axis of a shape into nearly equal ranges.
struct Grid {
  Dims shape;
  Dims counts;

  int64_t tiles() const { return Product(counts); }

  Box Tile(int64_t index) const {
    Box box = Box::All(shape);
    for (int axis = box.rank() - 1; axis >= 0; --axis) {
      const int64_t length = shape[axis], count = counts[axis];
      // Long ranges start on a cache line, and short ones on a group of rows.
      const int64_t unit = length / count >= 512  ? 64
                           : length / count >= 16 ? 4
                                                  : 1;
      const auto start = [&](int64_t i) {
        return std::min(i * CeilDiv(length, unit) / count * unit, length);
      };
      box.Set(axis, start(index % count), start(index % count + 1));
      index /= count;
    }
    return box;
  }
};

class TreeFuser {
 public:
  TreeFuser(const Graph& graph, const FusionOptions& options)
      : graph_(graph),
        options_(options),
        producers_(graph.FindProducers()),
        readers_(graph.CountReaders()) {}

  // Grows a tree back from `root` for as long as it can be tiled. Leaves it in
  // `tree`, and returns its node unless the root stays alone.
  std::optional<Node> Fuse(const Node& root, Tree& tree) const {
    tree = {&root};
    if (!CanJoin(&root) || IsAlias(root)) return std::nullopt;
    std::vector<size_t> sizes;  // At which it could be tiled.
    for (size_t i = 0; i < tree.size(); ++i) {
      for (const Value input : tree[i]->inputs) {
        if (Grow(tree, input)) sizes.push_back(tree.size());
      }
    }
    // Growing tried only a few tiles of each grid, so all of one may yet fail.
    for (; !sizes.empty(); sizes.pop_back()) {
      tree.resize(sizes.back());
      for (const int64_t bytes : TileSizes(tree)) {
        const std::optional<Grid> grid = FindGrid(tree, bytes);
        if (auto node = grid ? Tile(tree, *grid) : std::nullopt) return node;
      }
    }
    tree.resize(1);
    return std::nullopt;
  }

 private:
  static bool IsAlias(const Node& node) {
    return node.operation.As<AliasSpec>() != nullptr;
  }

  bool CanJoin(const Node* node) const {
    const auto empty = [&](Value v) { return graph_.type(v).elements() == 0; };
    return node != nullptr && node->outputs.size() == 1 &&
           node->inputs.size() <= TiledSpec::kMaxLaunchInputs &&
           !empty(node->outputs[0]) &&
           std::ranges::none_of(node->inputs, empty);
  }

  // Adds the node that computes `value`, and any aliases on the way to it.
  bool Grow(Tree& tree, Value value) const {
    if (graph_.type(value).bytes() < 2 * options_.tile_bytes) return false;
    Tree grown = tree;
    do {
      const Node* node = producers_[value];
      if (readers_[value] > 1 || !CanJoin(node) ||
          grown.size() == kMaxTreeNodes ||
          std::ranges::find(grown, node) != grown.end()) {
        return false;
      }
      grown.push_back(node);
      value = node->inputs[0];
    } while (IsAlias(*grown.back()));
    if (std::ranges::none_of(TileSizes(grown), [&](int64_t bytes) {
          return FindGrid(grown, bytes).has_value();
        })) {
      return false;
    }
    tree = std::move(grown);
    return true;
  }

  // The sizes to try, best first.
  Dims TileSizes(const Tree& tree) const {
    int64_t bytes = options_.tile_bytes;
    for (const Node* node : tree) {
      bytes =
          std::max(bytes, graph_.type(node->outputs[0]).bytes() / kMaxTiles);
    }
    return {bytes, 2 * bytes};
  }

  // Cuts each axis that it can, from the first on, until no intermediate's tile
  // takes much more than `bytes`.
  std::optional<Grid> FindGrid(const Tree& tree, int64_t bytes) const {
    const Dims& shape = graph_.type(tree[0]->outputs[0]).shape;
    Grid grid{shape, Dims(shape.size(), 1)};
    std::optional<int64_t> largest = LargestBuffer(tree, grid);
    for (size_t axis = 0; largest && axis < shape.size(); ++axis) {
      Grid finer = grid;
      finer.counts[axis] = std::min(shape[axis], CeilDiv(*largest, bytes));
      const std::optional<int64_t> smaller = LargestBuffer(tree, finer);
      if (!smaller || *smaller >= *largest) continue;
      if (*smaller <= bytes + bytes / 2) return finer;
      grid = std::move(finer);
      largest = smaller;
    }
    return std::nullopt;
  }

  // Judges by the first tile, a middle one and the last.
  std::optional<int64_t> LargestBuffer(const Tree& tree,
                                       const Grid& grid) const {
    const int64_t tiles = grid.tiles();
    if (tiles > 4 * kMaxTiles) return std::nullopt;
    Tiler tiler(graph_, tree, tiles, options_.min_run_bytes);
    for (const int64_t index : {int64_t{0}, tiles / 2, tiles - 1}) {
      if (!tiler.AddTile(grid.Tile(index))) return std::nullopt;
    }
    return tiler.largest_buffer();
  }

  std::optional<Node> Tile(const Tree& tree, const Grid& grid) const {
    Tiler tiler(graph_, tree, grid.tiles(), options_.min_run_bytes);
    for (int64_t index = 0; index < grid.tiles(); ++index) {
      if (!tiler.AddTile(grid.Tile(index))) return std::nullopt;
    }
    return std::move(tiler).Finish();
  }

  const Graph& graph_;
  const FusionOptions& options_;
  const std::vector<const Node*> producers_;
  const std::vector<int> readers_;
};

Graph TileTrees(Graph graph, const FusionOptions& options) {
  const TreeFuser fuser(graph, options);
  std::vector<bool> taken(graph.tensors.size());
  Tree tree;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (options.pool->stop_requested()) break;
    if (taken[node->outputs[0]]) continue;
    std::optional<Node> fused = fuser.Fuse(*node, tree);
    for (const Node* member : tree) taken[member->outputs[0]] = true;
    if (fused) *node = *std::move(fused);
  }
  graph.Prune();
  return graph;
}

}  // namespace

Graph Fuse(Graph graph, const FusionOptions& options) {
  return TileTrees(FuseEpilogues(JoinPrograms(std::move(graph))), options);
}

}  // namespace tensord
