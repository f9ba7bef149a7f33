// One version of a model, loaded.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "inference/inference.pb.h"
#include "server/runtime/step.h"
#include "server/serving/repository/served_signature.h"
#include "server/telemetry/metrics.h"

namespace tensord {

// What ModelStatistics reports. Thread-safe.
class ModelUsage {
 public:
  using Duration = std::chrono::nanoseconds;

  struct Totals {
    int64_t successes = 0;
    int64_t failures = 0;
    int64_t rows = 0;
    double executions = 0;  // Each member of a merged batch adds its share.
    Duration succeeding, failing, queued, reading, computing, writing;
    std::chrono::system_clock::time_point last;
  };

  // Totals change together, since perf_analyzer compares their counts.
  template <typename Change>
  void Update(Change change) {
    absl::MutexLock lock(mutex_);
    change(totals_);
  }

  Totals totals() const {
    absl::MutexLock lock(mutex_);
    return totals_;
  }

 private:
  mutable absl::Mutex mutex_;
  Totals totals_ ABSL_GUARDED_BY(mutex_) = {};
};

// Logs what requests ask of a model in vain: each text once, and only the first
// 32, since callers choose them. Thread-safe.
class Warnings {
 public:
  void Add(std::string_view model, std::string text);

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> logged_ ABSL_GUARDED_BY(mutex_);
};

// Thread-safe. Requests keep it alive after it is unloaded.
struct ServedModel {
  std::string name;
  int64_t version = 1;
  std::shared_ptr<const Step> step;
  ServedSignature signature;
  mutable Warnings warnings;

  std::shared_ptr<const inference::ModelEnsembling> ensemble;  // If it is one.
  // The bare network of a hub folder, which is served beside it. May be null.
  std::shared_ptr<ServedModel> network;

  // Both carry on through a reload.
  std::shared_ptr<RequestMetrics> metrics;
  std::shared_ptr<ModelUsage> usage;
};

inline constexpr std::string_view kNetworkSuffix = ".network";

using ServedModelPtr = std::shared_ptr<const ServedModel>;

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_
