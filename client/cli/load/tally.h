// What a load test counts.

#ifndef TENSORD_CLIENT_CLI_LOAD_TALLY_H_
#define TENSORD_CLIENT_CLI_LOAD_TALLY_H_

#include <cstdint>
#include <map>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tensord::client::load {

// Durations to eight significant bits, in memory that does not grow with their
// number.
class Histogram {
 public:
  void Add(absl::Duration duration);
  void Merge(const Histogram& other);

  // The least duration that `fraction` of them do not exceed: never too low,
  // and less than 0.8% too high. Zero if there are none.
  absl::Duration Quantile(double fraction) const;

 private:
  std::map<int64_t, int64_t> counts_;  // By nanoseconds, rounded up.
};

// The fate of one request.
struct Outcome {
  absl::Status status;
  bool wrong = false;  // It was answered, but not with the expected bits.

  // The server's own figures, which only the native API carries.
  int batch_size = 0;
  absl::Duration queue, compute;
};

struct Tally {
  struct Errors {
    int64_t count = 0;
    absl::Status first;
  };

  void Add(const Outcome& outcome, absl::Duration elapsed);
  void Merge(const Tally& other);

  int64_t failed() const { return requests - succeeded; }
  double error_rate() const;

  int64_t requests = 0;   // Each also counts in one of the next four.
  int64_t succeeded = 0;  // Only these have times and batch sizes.
  int64_t wrong = 0;
  int64_t dropped = 0;  // Never sent: too many calls were unanswered.
  std::map<absl::StatusCode, Errors> errors;

  Histogram latency, queue, compute;
  std::map<int, int64_t> batch_sizes;  // Requests, by the size of their batch.
};

// The quantiles that reports show.
struct Quantile {
  std::string_view name;
  double fraction;
};
inline constexpr Quantile kQuantiles[] = {
    {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}};

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_TALLY_H_
