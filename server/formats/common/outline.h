// A model's nodes in a form that is the same for every format, so that they can
// be lowered one at a time. See trial.h.

#ifndef TENSORD_SERVER_FORMATS_COMMON_OUTLINE_H_
#define TENSORD_SERVER_FORMATS_COMMON_OUTLINE_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/shape.h"
#include "server/graph/ir/builder.h"

namespace tensord::formats {

// What an operator promises about shapes. Each promise lets more faults be
// found at load, and a false one fails good models, so kUnknown is the safe
// choice.
enum class ShapeRule {
  // Only the results' element types follow from those of the inputs.
  kUnknown,

  // Not even those do, as for an If.
  kBranch,

  // It takes any shapes that broadcast, and gives the broadcast shape.
  kBroadcast,

  // The results' ranks follow from the inputs'. If it takes any inputs of those
  // ranks, it takes those whose lengths are all 1.
  kJoin,

  // The results' ranks follow from that of the first input, and from the other
  // inputs. An error that depends on a length of the first names that length.
  kFixedRank,

  // As kFixedRank, and each length of a result either ignores the lengths of
  // the first input or grows strictly with some of them.
  kFixedAxes,
};

struct OutlineNode {
  static constexpr int kOmitted = -1;

  // All the tensors that it reads and writes, by number, or kOmitted.
  Dims inputs;
  Dims outputs;

  ShapeRule rule = ShapeRule::kUnknown;

  // Takes a value for each input, or kOmitted, and gives one for each output.
  // Errors name the node.
  std::function<absl::StatusOr<Values>(const Values&, GraphBuilder&)> lower;
};

struct Outline {
  // One for each tensor. That of an input is its default.
  std::vector<std::optional<Constant>> constants;

  Dims inputs;  // A tensor for each port.
  Dims outputs;
  std::vector<OutlineNode> nodes;  // Each reads only what comes before it.
};

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_OUTLINE_H_
