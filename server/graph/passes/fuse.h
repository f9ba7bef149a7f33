// Makes one node of several, so that less memory is moved.

#ifndef TENSORD_SERVER_GRAPH_PASSES_FUSE_H_
#define TENSORD_SERVER_GRAPH_PASSES_FUSE_H_

#include <cstdint>

#include "server/graph/ir/graph.h"

namespace tensord {

struct FusionOptions {
  // What a tile of an intermediate should take, so that a few fit a
  // second-level cache. One of under twice this size is left whole.
  int64_t tile_bytes = 128 << 10;

  // Copying a tile in shorter runs than this costs more than tiling saves.
  int64_t min_run_bytes = 512;

  // Once this asks to stop, the nodes that remain are left as they are.
  const ThreadPool* pool = &SerialPool();
};

// Joins the graph's elementwise programs, and those to the layers before them.
// Then puts each chain of nodes with large tensors between them into one node
// that runs in tiles. The choices depend on the graph alone, so no result
// depends on the threads.
Graph Fuse(Graph graph, const FusionOptions& options = {});

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_FUSE_H_
