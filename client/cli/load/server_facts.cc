#include "client/cli/load/server_facts.h"

#include <map>
#include <nlohmann/json.hpp>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/load/rest.h"
#include "client/cpp/channel.h"
#include "client/cpp/wire.h"
#include "google/protobuf/json/json.h"
#include "inference/inference.pb.h"

namespace tensord::client::load {
namespace {

template <typename Response>
absl::StatusOr<Response> Ask(const ClientOptions& options,
                             std::string_view method,
                             const google::protobuf::MessageLite& request,
                             const std::string& path) {
  if (!IsHttp(options)) {
    ABSL_ASSIGN_OR_RETURN(const auto channel, Channel::Create(options));
    return wire::Call<Response>(*channel, wire::InferenceMethod(method),
                                request, {});
  }
  ABSL_ASSIGN_OR_RETURN(const auto line, Line::Http(options));
  ABSL_ASSIGN_OR_RETURN(const nlohmann::json json, GetJson(*line, path));
  Response response;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(
      json.dump(), &response, {.ignore_unknown_fields = true}));
  return response;
}

}  // namespace

BatchCount CountModelBatches(const ClientOptions& options,
                             const Workload& workload) {
  std::map<std::string, bool> models;
  for (const Target& target : workload.targets)
    models[target.model] |= target.has_items;
  models.erase("");
  BatchCount count;
  for (const auto& [model, has_items] : models) {
    inference::ModelStatisticsRequest request;
    request.set_name(model);
    const auto response = Ask<inference::ModelStatisticsResponse>(
        options, "ModelStatistics", request, ModelPath({model}) + "/stats");
    if (!response.ok()) continue;
    for (const auto& version : response->model_stats()) {
      count.requests += has_items ? version.inference_count()
                                  : version.inference_stats().success().count();
      count.batches += version.execution_count();
    }
  }
  return count;
}

std::string ServerVersion(const ClientOptions& options) {
  const auto server = Ask<inference::ServerMetadataResponse>(
      options, "ServerMetadata", inference::ServerMetadataRequest(), "/v2");
  return server.ok() ? absl::StrCat(server->name(), " ", server->version())
                     : "";
}

}  // namespace tensord::client::load
