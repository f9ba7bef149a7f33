#include "client/cli/load/tally.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensord::client::load {

void Histogram::Add(absl::Duration duration) {
  constexpr int kSignificantBits = 8;
  const uint64_t ns = std::max<int64_t>(absl::ToInt64Nanoseconds(duration), 0);
  const int spare = std::max<int>(std::bit_width(ns) - kSignificantBits, 0);
  ++counts_[ns | ((uint64_t{1} << spare) - 1)];
}

void Histogram::Merge(const Histogram& other) {
  for (const auto& [ns, count] : other.counts_) counts_[ns] += count;
}

absl::Duration Histogram::Quantile(double fraction) const {
  int64_t total = 0;
  for (const auto& [ns, count] : counts_) total += count;
  int64_t rank = std::ceil(fraction * total);
  for (const auto& [ns, count] : counts_) {
    rank -= count;
    if (rank <= 0) return absl::Nanoseconds(ns);
  }
  return absl::ZeroDuration();
}

void Tally::Add(const Outcome& outcome, absl::Duration elapsed) {
  ++requests;
  if (!outcome.status.ok()) {
    Errors& kind = errors[outcome.status.code()];
    if (kind.count++ == 0) kind.first = outcome.status;
  } else if (outcome.wrong) {
    ++wrong;
  } else {
    ++succeeded;
    latency.Add(elapsed);
    if (outcome.batch_size <= 0) return;
    ++batch_sizes[outcome.batch_size];
    queue.Add(outcome.queue);
    compute.Add(outcome.compute);
  }
}

void Tally::Merge(const Tally& other) {
  requests += other.requests;
  succeeded += other.succeeded;
  wrong += other.wrong;
  dropped += other.dropped;
  for (const auto& [code, kind] : other.errors) {
    errors[code].count += kind.count;
    errors[code].first.Update(kind.first);
  }
  latency.Merge(other.latency);
  queue.Merge(other.queue);
  compute.Merge(other.compute);
  for (const auto& [size, count] : other.batch_sizes) {
    batch_sizes[size] += count;
  }
}

double Tally::error_rate() const {
  return requests == 0 ? 0 : static_cast<double>(failed()) / requests;
}

}  // namespace tensord::client::load
