#include "server/frontends/protocol/queries.h"

#include <chrono>
#include <cmath>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/serving/inference/datatype.h"
#include "server/serving/repository/config.h"

namespace tensord::protocol {
namespace {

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
  set(parts.mutable_cache_hit(), 0, {});  // perf_analyzer needs both.
  set(parts.mutable_cache_miss(), 0, {});
}

}  // namespace

inference::ServerMetadataResponse ServerMetadata(const ServerState& server) {
  inference::ServerMetadataResponse response;
  response.set_name("tensord");
  response.set_version(TENSORD_VERSION);
  for (const char* name :
       {"binary_tensor_data", "classification", "model_configuration",
        "model_repository", "schedule_policy", "statistics"}) {
    response.add_extensions(name);
  }
  if (server.shared_memory) response.add_extensions("system_shared_memory");
  return response;
}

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
    tensor.set_datatype(ProtocolName(port));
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
  if (model.ensemble != nullptr)
    *config.mutable_ensemble_scheduling() = *model.ensemble;
  config.set_max_batch_size(signature.max_batch_size);
  const auto set_unbatched = [&](const Dims& shape, auto* lengths) {
    lengths->Assign(shape.begin() + (signature.max_batch_size > 0),
                    shape.end());
  };
  const auto describe = [&](const ServedPort& port, auto& tensor) {
    tensor.set_name(port.name);
    tensor.set_data_type(ToConfigType(port));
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

}  // namespace tensord::protocol
