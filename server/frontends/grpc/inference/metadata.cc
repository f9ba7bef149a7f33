#include "server/frontends/grpc/inference/metadata.h"

#include <chrono>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/serving/repository/config.h"

namespace tensord::rpc::oip {
namespace {

// The protocol cannot say that a rank is unknown.
Dims ShapeOf(const Port& port) {
  return port.shape.value_or(Dims{Port::kAnyLength});
}

absl::StatusOr<inference::ModelMetadataResponse> Metadata(
    const Repository& repository,
    const inference::ModelMetadataRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                        repository.Find(request.name(), request.version()));
  inference::ModelMetadataResponse response;
  response.set_name(served->name);
  response.set_platform(served->signature.platform);
  for (const ServedModelPtr& version : request.version().empty()
                                           ? repository.Versions(served->name)
                                           : std::vector{served}) {
    response.add_versions(absl::StrCat(version->version));
  }
  const auto describe =
      [](const Port& port,
         inference::ModelMetadataResponse::TensorMetadata& tensor) {
        tensor.set_name(port.name);
        tensor.set_datatype(ProtocolName(port.dtype));
        for (const int64_t length : ShapeOf(port)) tensor.add_shape(length);
      };
  for (const Port& port : served->signature.inputs) {
    describe(port, *response.add_inputs());
  }
  for (const Port& port : served->signature.outputs) {
    describe(port, *response.add_outputs());
  }
  return response;
}

absl::StatusOr<inference::ModelConfigResponse> Configuration(
    const Repository& repository,
    const inference::ModelConfigRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                        repository.Find(request.name(), request.version()));
  inference::ModelConfigResponse response;
  inference::ModelConfig& config = *response.mutable_config();
  config.set_name(served->name);
  config.set_platform(served->signature.platform);
  config.set_backend("tensord");
  config.set_max_batch_size(served->max_batch_size);
  const auto describe = [&](const Port& port, auto& tensor) {
    tensor.set_name(port.name);
    tensor.set_data_type(ToConfigType(port.dtype));
    const Dims shape = ShapeOf(port);
    tensor.mutable_dims()->Assign(shape.begin() + (served->max_batch_size > 0),
                                  shape.end());
  };
  for (const Port& port : served->signature.inputs) {
    inference::ModelInput& input = *config.add_input();
    describe(port, input);
    input.set_optional(port.optional);
  }
  for (const Port& port : served->signature.outputs) {
    describe(port, *config.add_output());
  }
  return response;
}

void Describe(const ServedModel& served,
              inference::ModelStatistics& statistics) {
  const ModelUsage::Totals totals = served.usage->totals();
  statistics.set_name(served.name);
  statistics.set_version(absl::StrCat(served.version));
  statistics.set_last_inference(std::chrono::floor<std::chrono::milliseconds>(
                                    totals.last.time_since_epoch())
                                    .count());
  statistics.set_inference_count(totals.rows);
  statistics.set_execution_count(totals.successes);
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
    const Repository& repository,
    const inference::ModelStatisticsRequest& request) {
  if (!request.name().empty()) {
    ABSL_RETURN_IF_ERROR(
        repository.Find(request.name(), request.version()).status());
  }
  inference::ModelStatisticsResponse response;
  for (const ServedModelPtr& served : repository.Versions(request.name())) {
    if (request.version().empty() ||
        request.version() == absl::StrCat(served->version)) {
      Describe(*served, *response.add_model_stats());
    }
  }
  return response;
}

absl::StatusOr<inference::ModelReadyResponse> Readiness(
    const Repository& repository, const inference::ModelReadyRequest& request) {
  inference::ModelReadyResponse response;
  response.set_ready(repository.Find(request.name(), request.version()).ok());
  return response;
}

absl::StatusOr<inference::RepositoryIndexResponse> Index(
    const Repository& repository,
    const inference::RepositoryIndexRequest& request) {
  inference::RepositoryIndexResponse response;
  for (const Repository::IndexEntry& entry : repository.Index()) {
    if (request.ready() && entry.state != "READY") continue;
    auto& model = *response.add_models();
    model.set_name(entry.name);
    model.set_version(entry.version);
    model.set_state(entry.state);
    model.set_reason(entry.reason);
  }
  return response;
}

template <typename Request, typename Response>
Method Ask(const Repository& repository,
           Response (*answer)(const Repository&, const Request&)) {
  return SimpleMethod<Request>(
      [&repository, answer](const Request& request, const Caller&) {
        return answer(repository, request);
      });
}

// For a call whose request says nothing.
template <typename Response>
Method Tell(const std::function<void(Response&)>& fill, bool needs_token) {
  return {.handle =
              [fill](const Message&, Exchange exchange) {
                Response response;
                fill(response);
                exchange.Reply(wire::Writer(response));
              },
          .needs_token = needs_token};
}

}  // namespace

void AddMetadataMethods(const Repository& repository, const ServerState& server,
                        Methods& methods) {
  const auto method = [&](std::string_view name) -> Method& {
    return methods[absl::StrCat(kService, name)];
  };
  method("ServerLive") = Tell<inference::ServerLiveResponse>(
      [server](auto& response) { response.set_live(server.live()); },
      /*needs_token=*/false);
  method("ServerReady") = Tell<inference::ServerReadyResponse>(
      [server](auto& response) { response.set_ready(server.ready()); },
      /*needs_token=*/false);
  method("ServerMetadata") = Tell<inference::ServerMetadataResponse>(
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
  method("ModelReady") = Ask(repository, Readiness);
  method("ModelMetadata") = Ask(repository, Metadata);
  method("ModelConfig") = Ask(repository, Configuration);
  method("ModelStatistics") = Ask(repository, Statistics);
  method("RepositoryIndex") = Ask(repository, Index);
}

}  // namespace tensord::rpc::oip
