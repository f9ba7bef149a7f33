// Several operations that run as one, a tile of the output at a time, so that
// what lies between them never leaves the cache.

#ifndef TENSORD_SERVER_GRAPH_PASSES_TILED_H_
#define TENSORD_SERVER_GRAPH_PASSES_TILED_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/operation.h"

namespace tensord {

// Made by server/graph/passes/tiler.h, and not checked again.
struct TiledSpec {
  static constexpr std::string_view kName = "tiled";

  // Becomes a kernel, which tiles of like shape share.
  struct Piece {
    Operation operation;
    std::vector<TensorType> inputs;
  };

  // A byte of an input, by its index, or of one of these two.
  static constexpr int kOutput = -1;
  static constexpr int kBuffer = -2;  // Lasts for one tile.
  struct Address {
    int memory;
    int64_t offset;
  };

  static constexpr int kMaxLaunchInputs = 8;
  struct Launch {
    int piece;
    absl::InlinedVector<Address, 3> inputs;
    Address output;
  };

  TensorType result;
  std::vector<Piece> pieces;
  std::vector<std::vector<Launch>> tiles;  // Independent of each other.
  int64_t buffer_bytes = 0;
  int64_t traffic = 0;  // The bytes that all launches read and write.
};

// See kernels/core/kernel.h. One output.
absl::StatusOr<InferredTypes> InferTypes(const TiledSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const TiledSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
// Names the pieces only, so its text does not identify it.
Attributes AttributesOf(const TiledSpec& spec);

// Copies its input into a box of a tensor of shape `whole`. Unlike any other
// operation it leaves gaps in its output, which starts where the box does.
struct PlaceTileSpec {
  static constexpr std::string_view kName = "place_tile";

  Dims whole;
};

absl::StatusOr<InferredTypes> InferTypes(const PlaceTileSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const PlaceTileSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const PlaceTileSpec& spec);

// Roughly the memory that a kernel holds.
int64_t Footprint(const Kernel& kernel);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_TILED_H_
