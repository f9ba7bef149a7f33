// Marks the errors that a cut can mend. See cut.h.

#ifndef TENSORD_SERVER_GRAPH_IR_AWAITED_H_
#define TENSORD_SERVER_GRAPH_IR_AWAITED_H_

#include <optional>

#include "absl/status/status.h"
#include "server/graph/ir/graph.h"

namespace tensord {

// Notes in `error` that it came only because the elements of `value`, which is
// small enough for a shape input, are not known until the graph has run.
absl::Status Awaiting(Value value, absl::Status error);

// That value, if there is one. It outlasts a change of the message.
std::optional<Value> AwaitedValue(const absl::Status& error);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_AWAITED_H_
