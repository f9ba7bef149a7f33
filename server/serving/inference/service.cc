#include "server/serving/inference/service.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/serving/inference/infer_task.h"

namespace tensord {
namespace {

// A hub folder's own name takes its ONNX file's inputs too, as any folder's
// does.
bool IsForBareNetwork(const InferRequest& request, const ServedModel& served) {
  return served.network != nullptr && !request.inputs.empty() &&
         request.inputs[0].datatype != kBytesName &&
         std::ranges::count(served.network->signature.inputs,
                            request.inputs[0].name, &Port::name) > 0;
}

}  // namespace

InferenceService::InferenceService(Executor& executor,
                                   const Repository& repository,
                                   Metrics& metrics)
    : executor_(executor),
      repository_(repository),
      unknown_(metrics.For("inference", "unknown")) {}

void InferenceService::Infer(InferRequest request,
                             std::unique_ptr<InferCall> call,
                             bool pipelined) const {
  absl::StatusOr<ServedModelPtr> served =
      repository_.Find(request.model, request.version);
  if (!served.ok()) {
    return Refuse(std::move(request), std::move(call), served.status());
  }
  if (IsForBareNetwork(request, **served))
    served = ServedModelPtr((*served)->network);
  InferTask::Start(*std::move(served), std::move(request), std::move(call),
                   executor_, pipelined);
}

void InferenceService::Refuse(InferRequest request,
                              std::unique_ptr<InferCall> call,
                              absl::Status why) const {
  if (auto served = repository_.Find(request.model, request.version);
      served.ok()) {
    return InferTask(*std::move(served), std::move(request), std::move(call),
                     executor_)
        .Finish(std::move(why));
  }
  if (request.goal == Goal::kOutputs) call->Count(*unknown_, why, {});
  request = {};
  call->Finish(std::move(why));
}

absl::StatusOr<ModelMetadata> InferenceService::Metadata(
    std::string_view name, std::string_view version) const {
  ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                        repository_.Find(name, version));
  ModelMetadata metadata{served->name, {}, served->signature, served->ensemble};
  for (const ServedModelPtr& each :
       version.empty() ? repository_.Versions(name) : std::vector{served}) {
    metadata.versions.push_back(each->version);
  }
  // Metadata cannot say that an input is optional, and clients send all that it
  // lists. So it has only those that the model's owner has asked it to.
  std::erase_if(metadata.signature.inputs, [](const ServedPort& port) {
    return port.optional && !port.listed;
  });
  // The protocol cannot say that a rank is unknown.
  for (auto* ports :
       {&metadata.signature.inputs, &metadata.signature.outputs}) {
    for (Port& port : *ports) {
      if (!port.shape) port.shape = Dims{Port::kAnyLength};
    }
  }
  return metadata;
}

absl::StatusOr<std::vector<ModelStatistics>> InferenceService::Statistics(
    std::string_view name, std::string_view version) const {
  if (!name.empty()) {
    ABSL_RETURN_IF_ERROR(repository_.Find(name, version).status());
  }
  std::vector<ModelStatistics> statistics;
  for (const ServedModelPtr& served : repository_.Versions(name)) {
    if (version.empty() || version == absl::StrCat(served->version)) {
      statistics.push_back(
          {served->name, served->version, served->usage->totals()});
    }
  }
  return statistics;
}

std::vector<Repository::IndexEntry> InferenceService::Index(
    bool only_ready) const {
  std::vector<Repository::IndexEntry> index = repository_.Index();
  std::erase_if(index, [&](const Repository::IndexEntry& entry) {
    return only_ready && entry.state != "READY";
  });
  return index;
}

}  // namespace tensord
