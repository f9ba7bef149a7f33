#include "server/frontends/grpc/inference/metadata.h"

#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/codec.h"

namespace tensord::rpc::oip {
namespace {

template <typename Request, typename Response>
Method QueryMethod(const InferenceService& service,
                   Response (*answer)(const InferenceService&,
                                      const Request&)) {
  return SimpleMethod<Request>(
      [&service, answer](const Request& request, const Caller&) {
        return answer(service, request);
      });
}

// For a call whose request says nothing.
template <typename Response>
Method StatusMethod(const std::function<void(Response&)>& fill,
                    bool needs_token) {
  return {.handle =
              [fill](const Message&, Exchange exchange) {
                Response response;
                fill(response);
                exchange.Reply(wire::Writer(response));
              },
          .needs_token = needs_token};
}

}  // namespace

void AddMetadataMethods(const InferenceService& service,
                        const protocol::ServerState& server, Methods& methods) {
  const auto method = [&](std::string_view name) -> Method& {
    return methods[absl::StrCat(kService, name)];
  };
  method("ServerLive") = StatusMethod<inference::ServerLiveResponse>(
      [server](auto& response) { response.set_live(server.live()); },
      /*needs_token=*/false);
  method("ServerReady") = StatusMethod<inference::ServerReadyResponse>(
      [server](auto& response) { response.set_ready(server.ready()); },
      /*needs_token=*/false);
  method("ServerMetadata") = StatusMethod<inference::ServerMetadataResponse>(
      [server](auto& response) { response = protocol::ServerMetadata(server); },
      /*needs_token=*/true);
  method("ModelReady") = QueryMethod(service, protocol::Readiness);
  method("ModelMetadata") = QueryMethod(service, protocol::Metadata);
  method("ModelConfig") = QueryMethod(service, protocol::Configuration);
  method("ModelStatistics") = QueryMethod(service, protocol::Statistics);
  method("RepositoryIndex") = QueryMethod(service, protocol::Index);
}

}  // namespace tensord::rpc::oip
