// Reads replies, and compares them with the expected answers.

#ifndef TENSORD_CLIENT_CLI_LOAD_JUDGE_H_
#define TENSORD_CLIENT_CLI_LOAD_JUDGE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "client/cli/load/tally.h"
#include "client/cli/load/workload.h"

namespace tensord::client::load {

// The outcome of each of the requests that one call carried. Elements in shared
// memory are not looked at.
std::vector<Outcome> Judge(const Workload& workload,
                           absl::Span<const Target* const> sent,
                           const absl::StatusOr<absl::Cord>& reply);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_JUDGE_H_
