#include "server/telemetry/metrics.h"

#include "prometheus/client_metric.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"

namespace tensord {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

prometheus::Histogram::BucketBoundaries Durations() {
  return {1e-5,  2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
          0.025, 0.05,   0.1,  0.25, 0.5,    1,    2.5,  5,      10};
}

void Add(MetricFamily& family, Labels labels, double value) {
  ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = value;
}

void Add(MetricFamily& family, Labels labels,
         const prometheus::Histogram& histogram) {
  family.metric.emplace_back(histogram.Collect()).label = std::move(labels);
}

}  // namespace

RequestMetrics::RequestMetrics()
    : duration_(Durations()), queue_(Durations()), compute_(Durations()) {}

void RequestMetrics::Finished(absl::StatusCode code, Seconds duration) {
  ++by_code_[static_cast<int>(code)];
  duration_.Observe(duration.count());
}

void RequestMetrics::Ran(const Timeline& timeline) {
  queue_.Observe(Seconds(timeline.total(Timeline::kQueue)).count());
  compute_.Observe(Seconds(timeline.total(Timeline::kCompute)).count());
}

Metrics::Metrics()
    : batch_size_(prometheus::Histogram::BucketBoundaries{1, 2, 4, 8, 16, 32,
                                                          64, 128}) {}

std::shared_ptr<RequestMetrics> Metrics::For(std::string api,
                                             std::string operation) {
  absl::MutexLock lock(mutex_);
  std::erase_if(requests_,
                [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<RequestMetrics>& entry =
      requests_[{std::move(api), std::move(operation)}];
  std::shared_ptr<RequestMetrics> series = entry.lock();
  if (series == nullptr) entry = series = std::make_shared<RequestMetrics>();
  return series;
}

void Metrics::CountKernelRun(std::string_view implementation) {
  absl::MutexLock lock(mutex_);
  auto entry = kernel_runs_.find(implementation);
  if (entry == kernel_runs_.end()) {
    entry = kernel_runs_.emplace(implementation, 0).first;
  }
  ++entry->second;
}

void Metrics::Export(std::string name, std::string help,
                     std::function<double()> read) {
  absl::MutexLock lock(mutex_);
  exported_.push_back({std::move(name), std::move(help), std::move(read)});
}

std::string Metrics::Scrape() {
  absl::ReleasableMutexLock lock(mutex_);
  const auto requests = requests_;
  const auto kernel_runs = kernel_runs_;
  const auto exported = exported_;
  lock.Release();

  MetricFamily total{"tensord_requests_total",
                     "Requests answered, by status code.", MetricType::Counter};
  MetricFamily duration{"tensord_request_duration_seconds",
                        "From a request's arrival until its reply is ready.",
                        MetricType::Histogram};
  MetricFamily queue{"tensord_queue_duration_seconds",
                     "Time spent waiting for a worker.", MetricType::Histogram};
  MetricFamily compute{"tensord_compute_duration_seconds",
                       "Time spent in kernels.", MetricType::Histogram};
  MetricFamily images{"tensord_images_total",
                      "Image files decoded for answered requests.",
                      MetricType::Counter};
  MetricFamily tokens{"tensord_tokens_total",
                      "Tokens in the texts of answered requests.",
                      MetricType::Counter};
  for (const auto& [names, weak] : requests) {
    const std::shared_ptr<RequestMetrics> series = weak.lock();
    if (series == nullptr) continue;
    const Labels labels = {{"api", names.first}, {"operation", names.second}};
    Add(duration, labels, series->duration_);
    Add(queue, labels, series->queue_);
    Add(compute, labels, series->compute_);
    if (series->images_ > 0) Add(images, labels, series->images_);
    if (series->tokens_ > 0) Add(tokens, labels, series->tokens_);
    for (size_t i = 0; i < series->by_code_.size(); ++i) {
      const auto code = static_cast<absl::StatusCode>(i);
      // These two start at 0, so that rate() sees their first rise.
      if (series->by_code_[i] == 0 && code != absl::StatusCode::kOk &&
          code != absl::StatusCode::kUnavailable) {
        continue;
      }
      Add(total,
          {labels[0], labels[1], {"code", absl::StatusCodeToString(code)}},
          series->by_code_[i]);
    }
  }
  MetricFamily batches{"tensord_batch_size", "Requests in each dispatch.",
                       MetricType::Histogram};
  Add(batches, {}, batch_size_);
  MetricFamily runs{"tensord_kernel_runs_total",
                    "Stages run, by implementation.", MetricType::Counter};
  for (const auto& [name, count] : kernel_runs) {
    Add(runs, {{"implementation", name}}, count);
  }

  std::vector<MetricFamily> families = {total,  duration, queue,   compute,
                                        images, tokens,   batches, runs};
  for (const auto& [name, help, read] : exported) {
    families.push_back(
        {name, help,
         name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    Add(families.back(), {}, read());
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace tensord
