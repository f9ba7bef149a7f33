// The calls that only ask: health, metadata, configuration and statistics.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_

#include <functional>

#include "server/frontends/grpc/transport/method.h"
#include "server/serving/inference/service.h"

namespace tensord::rpc::oip {

struct ServerState {
  std::function<bool()> live;
  std::function<bool()> ready;
  bool shared_memory = false;
};

// `service` must outlive the methods.
void AddMetadataMethods(const InferenceService& service,
                        const ServerState& server, Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_
