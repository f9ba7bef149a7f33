// The table of what the server answers.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_METHOD_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_METHOD_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "server/frontends/grpc/transport/exchange.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc {

struct Method {
  // Called on one of gRPC's threads for each message. Must not block.
  std::function<void(Message, Exchange)> handle;

  bool streams = false;  // Many requests, with one reply to each.
  bool needs_token = true;

  // Counts the calls that end before `handle` has seen a message. Set for just
  // the methods that take tensors: the others take only small messages.
  std::shared_ptr<RequestMetrics> refusals;

  // One request, with replies through Exchange::Send() until it fails.
  bool streams_replies = false;

  bool counted = true;  // Among the open calls, in metrics and against limits.
};

// By path: "/tensord.v1.TensorService/Run".
using Methods = absl::flat_hash_map<std::string, Method>;

// Parses a message that carries no tensors.
absl::Status Parse(const Message& message,
                   google::protobuf::MessageLite& request);

// A method that answers at once: `answer(request, caller)` returns a
// StatusOr of the response.
template <typename Request, typename Answer>
Method SimpleMethod(Answer answer) {
  return {
      [answer = std::move(answer)](const Message& message, Exchange exchange) {
        Request request;
        if (absl::Status status = Parse(message, request); !status.ok()) {
          return exchange.Fail(std::move(status));
        }
        const auto response = answer(request, exchange.caller());
        if (!response.ok()) return exchange.Fail(response.status());
        exchange.Reply(wire::Writer(*response));
      }};
}

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_METHOD_H_
