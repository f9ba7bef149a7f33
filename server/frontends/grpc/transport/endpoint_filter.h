// A layer between gRPC and a socket.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ENDPOINT_FILTER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ENDPOINT_FILTER_H_

#include <grpc/event_engine/event_engine.h>
#include <grpc/event_engine/slice.h>
#include <grpc/event_engine/slice_buffer.h>

#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace tensord::rpc {

using ::grpc_event_engine::experimental::EventEngine;
using ::grpc_event_engine::experimental::GetDefaultEventEngine;
using ::grpc_event_engine::experimental::Slice;
using ::grpc_event_engine::experimental::SliceBuffer;
using Endpoint = EventEngine::Endpoint;

// An Endpoint that is shared, so that it can outlive its owner until the socket
// beneath has called back.
class EndpointFilter {
 public:
  using Callback = absl::AnyInvocable<void(absl::Status)>;

  virtual ~EndpointFilter() = default;

  // As an Endpoint's: one read and one write at a time. Each returns true if it
  // has succeeded already, and otherwise calls `done` later.
  virtual bool Read(Callback done, SliceBuffer* bytes,
                    Endpoint::ReadArgs args) = 0;
  virtual bool Write(Callback done, SliceBuffer* bytes,
                     Endpoint::WriteArgs args) = 0;

  // Closes the socket, which fails a pending read or write.
  virtual void Close() = 0;
};

// Has the addresses of `socket`, and closes `filter` when it is destroyed.
std::unique_ptr<Endpoint> AsEndpoint(std::shared_ptr<EndpointFilter> filter,
                                     const Endpoint& socket);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ENDPOINT_FILTER_H_
