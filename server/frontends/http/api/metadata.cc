#include <algorithm>
#include <set>
#include <string>

#include "absl/status/status_macros.h"
#include "server/frontends/http/api/json_route.h"
#include "server/frontends/http/api/routes.h"

namespace tensord::http {
namespace {

// Triton's clients look at the status, and KServe's at the body.
Route HealthRoute(const std::string& state, std::function<bool()> passes) {
  return {.method = "GET",
          .path = "/v2/health/" + state,
          .handle =
              [state, passes = std::move(passes)](Exchange exchange) {
                const bool ok = passes();
                exchange.Reply(ToResponse({{state, ok}}, ok ? 200 : 503));
              },
          .needs_token = false};
}

void AnswerReadiness(const InferenceService& service, Exchange exchange) {
  const std::string name(exchange.request().argument("model"));
  const absl::Status found =
      service.Find(name, exchange.request().argument("version")).status();
  if (!found.ok() &&
      std::ranges::count(service.Index(/*only_ready=*/false), name,
                         &Repository::IndexEntry::name) == 0) {
    return exchange.Fail(found);
  }
  exchange.Reply(ToResponse({{"name", name}, {"ready", found.ok()}},
                            found.ok() ? 200 : 503));
}

// Answers with `part` of the response, or all of it if that is empty.
template <typename Query, typename Answer>
Route QueryRoute(std::string path, const InferenceService& service,
                 absl::StatusOr<Answer> (*answer)(const InferenceService&,
                                                  const Query&),
                 const std::string& part = "") {
  return JsonRoute(
      "GET", std::move(path),
      [&service, answer, part](const Request& request,
                               JsonObject) -> absl::StatusOr<Reply> {
        Query query;
        query.set_name(request.argument("model"));
        query.set_version(request.argument("version"));
        ABSL_ASSIGN_OR_RETURN(const Answer response, answer(service, query));
        return part.empty() ? ToJson(response) : ToJson(response)[part];
      });
}

}  // namespace

void AddMetadataRoutes(const InferenceService& service,
                       const protocol::ServerState& server, Routes& routes) {
  routes.push_back(HealthRoute("live", server.live));
  routes.push_back(HealthRoute("ready", server.ready));
  routes.push_back(
      JsonRoute("GET", "/v2", [server](const Request&, JsonObject) {
        return ToJson(protocol::ServerMetadata(server));
      }));
  routes.push_back(
      QueryRoute("/v2/models/stats", service, protocol::Statistics));
  for (const std::string model : kModelPaths) {
    routes.push_back(QueryRoute(model, service, protocol::Metadata));
    routes.push_back(QueryRoute(model + "/config", service,
                                protocol::Configuration, "config"));
    routes.push_back(
        QueryRoute(model + "/stats", service, protocol::Statistics));
    routes.push_back({"GET", model + "/ready", [&service](Exchange exchange) {
                        AnswerReadiness(service, std::move(exchange));
                      }});
  }
  // KServe's list.
  routes.push_back(
      JsonRoute("GET", "/v2/models", [&service](const Request&, JsonObject) {
        std::set<std::string> names;
        for (const ServedModelPtr& served : service.All())
          names.insert(served->name);
        return Reply{{"models", names}};
      }));
  routes.push_back(JsonRoute(
      "POST", "/v2/repository/index",
      [&service](const Request&, JsonObject body) -> absl::StatusOr<Reply> {
        ABSL_ASSIGN_OR_RETURN(const std::optional<bool> ready,
                              Optional<bool>(body, "ready"));
        inference::RepositoryIndexRequest query;
        query.set_ready(ready.value_or(false));
        ABSL_ASSIGN_OR_RETURN(const auto index,
                              protocol::Index(service, query));
        return ToJson(index)["models"];
      }));
}

}  // namespace tensord::http
