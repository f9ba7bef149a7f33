// The inference protocol's REST API, as far as a load test needs it.

#ifndef TENSORD_CLIENT_CLI_LOAD_REST_H_
#define TENSORD_CLIENT_CLI_LOAD_REST_H_

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/load/line.h"
#include "client/cli/load/workload.h"

namespace tensord::client::load {

// Both block. `line` is a Line::Http().

absl::StatusOr<nlohmann::json> GetJson(Line& line, const std::string& path);

// Its tensors travel in binary, both ways.
absl::StatusOr<Target> RestTarget(Line& line, const RequestSpec& spec);

// "/v2/models/NAME", with any version.
std::string ModelPath(const InferRequest& request);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_REST_H_
