// The calls that only ask, as both transports answer them.

#ifndef TENSORD_SERVER_FRONTENDS_PROTOCOL_QUERIES_H_
#define TENSORD_SERVER_FRONTENDS_PROTOCOL_QUERIES_H_

#include <functional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "server/serving/inference/service.h"

namespace tensord::protocol {

struct ServerState {
  std::function<bool()> live;
  std::function<bool()> ready;
  bool shared_memory = false;
};

inference::ServerMetadataResponse ServerMetadata(const ServerState& server);

absl::StatusOr<inference::ModelMetadataResponse> Metadata(
    const InferenceService& service,
    const inference::ModelMetadataRequest& request);
absl::StatusOr<inference::ModelConfigResponse> Configuration(
    const InferenceService& service,
    const inference::ModelConfigRequest& request);
absl::StatusOr<inference::ModelStatisticsResponse> Statistics(
    const InferenceService& service,
    const inference::ModelStatisticsRequest& request);
absl::StatusOr<inference::ModelReadyResponse> Readiness(
    const InferenceService& service,
    const inference::ModelReadyRequest& request);
absl::StatusOr<inference::RepositoryIndexResponse> Index(
    const InferenceService& service,
    const inference::RepositoryIndexRequest& request);

}  // namespace tensord::protocol

#endif  // TENSORD_SERVER_FRONTENDS_PROTOCOL_QUERIES_H_
