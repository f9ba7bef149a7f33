// What `tensorctl explain --model` prints.

#ifndef TENSORD_CLIENT_CLI_EXPLAIN_MODEL_H_
#define TENSORD_CLIENT_CLI_EXPLAIN_MODEL_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"

namespace tensord::client {

// A table of the stages that the server has for `request`. If `timed`, they are
// run several times, and each has its median time.
absl::StatusOr<std::string> ExplainModel(const Client& client,
                                         const InferRequest& request,
                                         bool timed);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_EXPLAIN_MODEL_H_
