// The calls that only ask: health, metadata, configuration and statistics.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_

#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/protocol/queries.h"
#include "server/serving/inference/service.h"

namespace tensord::rpc::oip {

// `service` must outlive the methods.
void AddMetadataMethods(const InferenceService& service,
                        const protocol::ServerState& server, Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_METADATA_H_
