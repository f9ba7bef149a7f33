// Applies one level of load for a while, and counts what comes back.

#ifndef TENSORD_CLIENT_CLI_LOAD_DRIVER_H_
#define TENSORD_CLIENT_CLI_LOAD_DRIVER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/cli/load/line.h"
#include "client/cli/load/tally.h"
#include "client/cli/load/workload.h"

namespace tensord::client::load {

struct Level {
  // Without a rate, the loop is closed: this many calls are always in flight.
  // With one, it is the most that may be, and a call due beyond it is dropped.
  int concurrency = 1;

  double rate = 0;  // Calls a second, sent whether or not any is answered.
  bool poisson = false;

  int batch_size = 1;  // Requests in a call.
  absl::Duration warmup;
  absl::Duration duration;
};

// The times at which an open loop's calls are due. The same on every run.
class Arrivals {
 public:
  Arrivals(double rate, bool poisson) : rate_(rate), poisson_(poisson) {}

  // From the start.
  absl::Duration Next();

 private:
  const double rate_;
  const bool poisson_;
  double gaps_ = 0;  // So far, in units of the mean gap.
  std::mt19937_64 random_;
};

// Of the calls that were due after the warm-up, however late they ended; and of
// any wrong answer. An open loop's latency counts from when a call was due, so
// that a stall shows in every call that it held up.
struct LevelResult {
  Level level;
  absl::Duration measured;  // The level's duration, unless it was cut short.
  std::vector<Tally> by_name;
  Tally total;

  // Right answers a second that arrived in the measured time.
  double throughput = 0;

  Histogram lag;  // How late this program sent an open loop's calls.
  std::optional<double> mean_batch_size;  // Of the server's batches.
};

struct Progress {
  absl::Duration elapsed;  // Negative during the warm-up.
  absl::Duration interval;
  Tally recent;  // What ended in the last `interval`.
  int in_flight;
};

// Calls take turns among the `lines`, and draw their requests by weight.
// `on_progress` is called five times a second on a thread of its own, and may
// return false to end the level early. Returns when every call has ended.
LevelResult Drive(const Workload& workload, const Level& level,
                  absl::Span<const std::unique_ptr<Line>> lines,
                  absl::FunctionRef<bool(const Progress&)> on_progress);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_DRIVER_H_
