#include "server/frontends/protocol/control.h"

#include <functional>
#include <string>

#include "absl/status/status_macros.h"
#include "server/frontends/http/api/json_route.h"
#include "server/frontends/http/api/routes.h"
#include "server/media/text/unicode.h"

namespace tensord::http {
namespace {

absl::Status CheckControlBody(Exchange& exchange, bool allowed) {
  ABSL_RETURN_IF_ERROR(protocol::CheckControl(allowed));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument body,
                        JsonDocument::Parse(exchange.request().body.view(),
                                            exchange.memory().budget));
  ABSL_ASSIGN_OR_RETURN(const auto parameters,
                        Optional<JsonObject>(body.root(), "parameters"));
  if (!parameters) return absl::OkStatus();
  for (const auto [key, value] : *parameters)
    ABSL_RETURN_IF_ERROR(protocol::CheckControlParameter(key));
  return absl::OkStatus();
}

Route ControlRoute(const std::string& verb, Repository& repository,
                   void (Repository::*command)(std::string, Repository::Done),
                   bool allowed) {
  return {"POST", "/v2/repository/models/{model}/" + verb,
          [verb, &repository, command, allowed](Exchange exchange) {
            if (const absl::Status why = CheckControlBody(exchange, allowed);
                !why.ok())
              return exchange.Fail(why);
            const std::string name(exchange.request().argument("model"));
            (repository.*
             command)(name, [name, verb, exchange = std::move(exchange)](
                                const absl::Status& status) mutable {
              status.ok()
                  ? exchange.Reply(ToResponse({{"name", name}, {verb, true}}))
                  : exchange.Fail(status);
            });
          }};
}

absl::StatusOr<Reply> RegisterRegion(protocol::SharedMemory& memory,
                                     const Request& request, JsonObject body) {
  ABSL_ASSIGN_OR_RETURN(const auto key,
                        Required<std::string_view>(body, "key"));
  ABSL_ASSIGN_OR_RETURN(const auto offset, Optional<int64_t>(body, "offset"));
  ABSL_ASSIGN_OR_RETURN(const auto size, Required<int64_t>(body, "byte_size"));
  inference::SystemSharedMemoryRegisterRequest region;
  region.set_name(request.argument("region"));
  region.set_key(key);
  region.set_offset(offset.value_or(0));
  region.set_byte_size(size);
  // gRPC could not list it.
  ABSL_RETURN_IF_ERROR(media::CheckUtf8(region.name())).SetPrepend()
      << "the region's name: ";
  ABSL_RETURN_IF_ERROR(memory.Register(region, request.is_local));
  return Reply::object();
}

}  // namespace

void AddControlRoutes(Repository& repository, bool allowed, Routes& routes) {
  routes.push_back(
      ControlRoute("load", repository, &Repository::Load, allowed));
  routes.push_back(
      ControlRoute("unload", repository, &Repository::Unload, allowed));
}

void AddSharedMemoryRoutes(protocol::SharedMemory& shared_memory,
                           Routes& routes) {
  const auto list = [&shared_memory](const Request& request,
                                     JsonObject) -> absl::StatusOr<Reply> {
    ABSL_ASSIGN_OR_RETURN(
        const auto status,
        shared_memory.List(request.argument("region"), request.is_local));
    Reply regions = Reply::array();
    for (const auto& [name, region] : status.regions())
      regions.push_back(ToJson(region));
    return regions;
  };
  const auto unregister = [&shared_memory](
                              const Request& request,
                              JsonObject) -> absl::StatusOr<Reply> {
    ABSL_RETURN_IF_ERROR(
        shared_memory.Unregister(request.argument("region"), request.is_local));
    return Reply::object();
  };
  for (const std::string which : {"", "/region/{region}"}) {
    routes.push_back(
        JsonRoute("GET", "/v2/systemsharedmemory" + which + "/status", list));
    routes.push_back(JsonRoute(
        "POST", "/v2/systemsharedmemory" + which + "/unregister", unregister));
    routes.push_back(
        JsonRoute("POST", "/v2/cudasharedmemory" + which + "/unregister",
                  [](const Request&, JsonObject) { return Reply::object(); }));
  }
  routes.push_back(
      JsonRoute("POST", "/v2/systemsharedmemory/region/{region}/register",
                std::bind_front(RegisterRegion, std::ref(shared_memory))));
}

}  // namespace tensord::http
