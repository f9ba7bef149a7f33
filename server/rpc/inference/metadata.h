// The calls that only ask: health, metadata, configuration and statistics.

#ifndef TENSORD_SERVER_RPC_INFERENCE_METADATA_H_
#define TENSORD_SERVER_RPC_INFERENCE_METADATA_H_

#include <functional>

#include "server/models/repository/repository.h"
#include "server/rpc/transport/method.h"

namespace tensord::rpc::oip {

struct ServerState {
  std::function<bool()> live;
  std::function<bool()> ready;
  bool shared_memory = false;
};

// `repository` must outlive the methods.
void AddMetadataMethods(const Repository& repository, const ServerState& server,
                        Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_RPC_INFERENCE_METADATA_H_
