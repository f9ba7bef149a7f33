// What one request may ask for. Going past a limit is RESOURCE_EXHAUSTED.

#ifndef TENSORD_SERVER_GRAPH_IR_LIMITS_H_
#define TENSORD_SERVER_GRAPH_IR_LIMITS_H_

#include <cstdint>

namespace tensord {

struct Limits {
  // Of any input, intermediate or output.
  int64_t max_tensor_bytes = int64_t{256} << 20;

  // In the units of Cost::work. ViT-B takes two thirds of this for 32 images.
  int64_t max_work = int64_t{1} << 35;
};

// Operations in a graph, those evaluated while planning included.
inline constexpr int kMaxNodes = 1 << 16;

// The elements of a shape input decide the graph, as pad amounts do. They
// become part of its plan's key in the cache, so such an input is small.
inline constexpr int64_t kMaxShapeInputBytes = 1 << 10;

// What may be evaluated while a graph is built: bytes in one result, and units
// of work in all.
inline constexpr int64_t kMaxFoldedBytes = 64 << 10;
inline constexpr int64_t kMaxFoldedWork = 1 << 20;

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_LIMITS_H_
