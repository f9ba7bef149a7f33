// The Open Inference Protocol in plain structs. A frontend is a codec around
// it.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_SERVICE_H_
#define TENSORD_SERVER_SERVING_INFERENCE_SERVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/runtime/executor.h"
#include "server/serving/inference/request.h"
#include "server/serving/repository/repository.h"
#include "server/telemetry/metrics.h"

namespace tensord {

struct ModelMetadata {
  std::string name;
  std::vector<int64_t> versions;
  ServedSignature signature;  // Each port has a shape: [-1] for any rank.
  std::shared_ptr<const inference::ModelEnsembling> ensemble;
};

struct ModelStatistics {
  std::string name;
  int64_t version;
  ModelUsage::Totals totals;
};

// Thread-safe, and no method blocks. It and its arguments must outlive the
// requests that it has taken. An empty version means the highest.
class InferenceService {
 public:
  InferenceService(Executor& executor, const Repository& repository,
                   Metrics& metrics);

  // Finishes `call`, now or later and on any thread. It is `pipelined` if the
  // calling thread has further requests to read. See Scheduler::Submit().
  void Infer(InferRequest request, std::unique_ptr<InferCall> call,
             bool pipelined) const;

  // Finishes a call whose request could not be decoded, and counts it against
  // the model if `request` has got as far as naming one.
  void Refuse(InferRequest request, std::unique_ptr<InferCall> call,
              absl::Status why) const;

  // The model that a request would go to, for a frontend that must see its
  // ports.
  absl::StatusOr<ServedModelPtr> Find(std::string_view name,
                                      std::string_view version) const {
    return repository_.Find(name, version);
  }
  std::vector<ServedModelPtr> All() const { return repository_.Versions(""); }

  bool IsReady(std::string_view name, std::string_view version) const {
    return repository_.Find(name, version).ok();
  }

  // Without a version, it lists all that are served.
  absl::StatusOr<ModelMetadata> Metadata(std::string_view name,
                                         std::string_view version) const;

  // Here an empty name or version means every one.
  absl::StatusOr<std::vector<ModelStatistics>> Statistics(
      std::string_view name, std::string_view version) const;

  std::vector<Repository::IndexEntry> Index(bool only_ready) const;

  // Where requests that name no model are counted.
  const std::shared_ptr<RequestMetrics>& unknown() const { return unknown_; }

 private:
  Executor& executor_;
  const Repository& repository_;
  const std::shared_ptr<RequestMetrics> unknown_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_SERVICE_H_
