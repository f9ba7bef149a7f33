// One version of a model, loaded.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "server/formats/common/model.h"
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

// Thread-safe. Requests keep it alive after it is unloaded.
struct ServedModel {
  std::string name;
  int64_t version = 1;
  std::unique_ptr<const Model> model;
  Signature signature;     // The model's, narrowed by its config.
  int max_batch_size = 0;  // If above 0, the most rows in a request.

  // Starts the cache key of each of its plans, and of no other plan.
  std::string key_prefix;

  // A bit for each input whose elements have been found to decide a plan.
  mutable std::atomic<uint64_t> settings = 0;

  // Both carry on through a reload.
  std::shared_ptr<RequestMetrics> metrics;
  std::shared_ptr<ModelUsage> usage;
};

using ServedModelPtr = std::shared_ptr<const ServedModel>;

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_SERVED_MODEL_H_
