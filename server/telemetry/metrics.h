// The Prometheus metrics. docs/operations.md lists them.

#ifndef TENSORD_SERVER_TELEMETRY_METRICS_H_
#define TENSORD_SERVER_TELEMETRY_METRICS_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "prometheus/histogram.h"
#include "server/telemetry/timeline.h"

namespace tensord {

// The series that share one `api` and `operation`. Thread-safe.
class RequestMetrics {
 public:
  using Seconds = std::chrono::duration<double>;

  RequestMetrics();

  // Once for each request, whatever became of it.
  void Finished(absl::StatusCode code, Seconds duration);

  // Once for each request that reached its kernels.
  void Ran(const Timeline& timeline);
  // What the files and texts of such a request came to.
  void Read(int64_t images, int64_t tokens) {
    images_ += images;
    tokens_ += tokens;
  }

 private:
  friend class Metrics;

  std::array<std::atomic<int64_t>, 17> by_code_ = {};
  std::atomic<int64_t> images_ = 0;
  std::atomic<int64_t> tokens_ = 0;
  prometheus::Histogram duration_;
  prometheus::Histogram queue_;
  prometheus::Histogram compute_;
};

// Thread-safe. No label may hold a client's text.
class Metrics {
 public:
  Metrics();

  // The series are exported for as long as someone holds them.
  std::shared_ptr<RequestMetrics> For(std::string api, std::string operation);

  void CountBatch(int size) { batch_size_.Observe(size); }
  void CountKernelRun(std::string_view implementation);

  // Exports a value that is kept elsewhere: a counter if `name` ends in
  // "_total", else a gauge. `read` is called for each scrape.
  void Export(std::string name, std::string help, std::function<double()> read);

  // Prometheus's text format.
  std::string Scrape();

 private:
  struct Exported {
    std::string name;
    std::string help;
    std::function<double()> read;
  };

  prometheus::Histogram batch_size_;
  absl::Mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::weak_ptr<RequestMetrics>>
      requests_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int64_t, std::less<>> kernel_runs_
      ABSL_GUARDED_BY(mutex_);
  std::vector<Exported> exported_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_METRICS_H_
