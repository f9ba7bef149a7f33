#include "server/frontends/grpc/inference/metadata.h"

#include <chrono>
#include <cmath>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/serving/inference/datatype.h"
#include "server/serving/repository/config.h"

namespace tensord::rpc::oip {
namespace {

absl::StatusOr<inference::ModelMetadataResponse> Metadata(
    const InferenceService& service,
    const inference::ModelMetadataRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ModelMetadata model,
                        service.Metadata(request.name(), request.version()));
  inference::ModelMetadataResponse response;
  response.set_name(model.name);
  response.set_platform(model.signature.platform);
  for (const int64_t version : model.versions) {
    response.add_versions(absl::StrCat(version));
  }
  const auto describe = [](const Port& port, auto& tensor) {
    tensor.set_name(port.name);
    tensor.set_datatype(ProtocolName(port.dtype));
    tensor.mutable_shape()->Assign(port.shape->begin(), port.shape->end());
  };
  for (const Port& port : model.signature.inputs) {
    describe(port, *response.add_inputs());
  }
  for (const Port& port : model.signature.outputs) {
    describe(port, *response.add_outputs());
  }
  return response;
}

absl::StatusOr<inference::ModelConfigResponse> Configuration(
    const InferenceService& service,
    const inference::ModelConfigRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ModelMetadata model,
                        service.Metadata(request.name(), request.version()));
  const ServedSignature& signature = model.signature;
  inference::ModelConfigResponse response;
  inference::ModelConfig& config = *response.mutable_config();
  config.set_name(model.name);
  config.set_platform(signature.platform);
  config.set_backend("tensord");
  config.set_max_batch_size(signature.max_batch_size);
  const auto set_unbatched = [&](const Dims& shape, auto* lengths) {
    lengths->Assign(shape.begin() + (signature.max_batch_size > 0),
                    shape.end());
  };
  const auto describe = [&](const ServedPort& port, auto& tensor) {
    tensor.set_name(port.name);
    tensor.set_data_type(ToConfigType(port.dtype));
    set_unbatched(*port.shape, tensor.mutable_dims());
    if (port.reshape) {
      set_unbatched(*port.reshape, tensor.mutable_reshape()->mutable_shape());
    }
  };
  for (const ServedPort& port : signature.inputs) {
    inference::ModelInput& input = *config.add_input();
    describe(port, input);
    input.set_optional(port.optional);
  }
  for (const ServedPort& port : signature.outputs) {
    describe(port, *config.add_output());
  }
  return response;
}

void Describe(const ModelStatistics& model,
              inference::ModelStatistics& statistics) {
  const ModelUsage::Totals& totals = model.totals;
  statistics.set_name(model.name);
  statistics.set_version(absl::StrCat(model.version));
  statistics.set_last_inference(std::chrono::floor<std::chrono::milliseconds>(
                                    totals.last.time_since_epoch())
                                    .count());
  statistics.set_inference_count(totals.rows);
  statistics.set_execution_count(std::llround(totals.executions));
  const auto set = [](inference::StatisticDuration* duration, int64_t count,
                      ModelUsage::Duration total) {
    duration->set_count(count);
    duration->set_ns(total.count());
  };
  inference::InferStatistics& parts = *statistics.mutable_inference_stats();
  set(parts.mutable_success(), totals.successes, totals.succeeding);
  set(parts.mutable_fail(), totals.failures, totals.failing);
  set(parts.mutable_queue(), totals.successes, totals.queued);
  set(parts.mutable_compute_input(), totals.successes, totals.reading);
  set(parts.mutable_compute_infer(), totals.successes, totals.computing);
  set(parts.mutable_compute_output(), totals.successes, totals.writing);
}

absl::StatusOr<inference::ModelStatisticsResponse> Statistics(
    const InferenceService& service,
    const inference::ModelStatisticsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ModelStatistics> models,
                        service.Statistics(request.name(), request.version()));
  inference::ModelStatisticsResponse response;
  for (const ModelStatistics& model : models) {
    Describe(model, *response.add_model_stats());
  }
  return response;
}

absl::StatusOr<inference::ModelReadyResponse> Readiness(
    const InferenceService& service,
    const inference::ModelReadyRequest& request) {
  inference::ModelReadyResponse response;
  response.set_ready(service.IsReady(request.name(), request.version()));
  return response;
}

absl::StatusOr<inference::RepositoryIndexResponse> Index(
    const InferenceService& service,
    const inference::RepositoryIndexRequest& request) {
  inference::RepositoryIndexResponse response;
  for (const Repository::IndexEntry& entry : service.Index(request.ready())) {
    auto& model = *response.add_models();
    model.set_name(entry.name);
    model.set_version(entry.version);
    model.set_state(entry.state);
    model.set_reason(entry.reason);
  }
  return response;
}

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
                        const ServerState& server, Methods& methods) {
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
      [server](auto& response) {
        response.set_name("tensord");
        response.set_version(TENSORD_VERSION);
        for (const char* name :
             {"model_configuration", "model_repository", "statistics"}) {
          response.add_extensions(name);
        }
        if (server.shared_memory) {
          response.add_extensions("system_shared_memory");
        }
      },
      /*needs_token=*/true);
  method("ModelReady") = QueryMethod(service, Readiness);
  method("ModelMetadata") = QueryMethod(service, Metadata);
  method("ModelConfig") = QueryMethod(service, Configuration);
  method("ModelStatistics") = QueryMethod(service, Statistics);
  method("RepositoryIndex") = QueryMethod(service, Index);
}

}  // namespace tensord::rpc::oip
