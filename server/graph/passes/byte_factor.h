// Finds the 8-bit tensor behind a factor of a product.

#ifndef TENSORD_SERVER_GRAPH_PASSES_BYTE_FACTOR_H_
#define TENSORD_SERVER_GRAPH_PASSES_BYTE_FACTOR_H_

#include <optional>

#include "server/graph/passes/rewriter.h"

namespace tensord {

// (stored - zero_point) * scale. Each of the last two has one element, or one
// for each position on the last axis, in any shape.
struct ByteFactor {
  Value stored;  // UINT8 or INT8, in the factor's shape.

  // Of the factor's type. The zero points are values that `stored` could have.
  std::optional<Value> zero_point;
  std::optional<Value> scale;

  // Whether every zero point is known to be the middle of the type's range.
  bool symmetric;
};

// Nothing unless `factor` is such a formula, but for reshapes and transposes.
std::optional<ByteFactor> FindByteFactor(Value factor, Rewriter& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_BYTE_FACTOR_H_
