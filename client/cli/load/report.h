// The results of a load test for people and programs, and its verdict.

#ifndef TENSORD_CLIENT_CLI_LOAD_REPORT_H_
#define TENSORD_CLIENT_CLI_LOAD_REPORT_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/load/driver.h"
#include "client/cli/print.h"

namespace tensord::client::load {

// What every level must meet. A wrong answer fails a test regardless.
struct Thresholds {
  absl::Duration max_p50 = absl::InfiniteDuration();
  absl::Duration max_p99 = absl::InfiniteDuration();
  absl::Duration max_p999 = absl::InfiniteDuration();
  double max_error_rate = 0;
  double min_throughput = 0;
};

struct Report {
  std::string server;
  std::string mode;
  int connections = 1;
  bool checked = true;
  std::vector<std::string> names;
  std::vector<LevelResult> levels;
  std::vector<std::string> failures;  // From FindFailures.
  absl::Time started;
  std::string server_version;       // May be empty.
  std::vector<std::string> inputs;  // For each request.
  Thresholds thresholds;
};

// A sentence for each threshold that a level broke.
std::vector<std::string> FindFailures(const std::vector<LevelResult>& levels,
                                      const Thresholds& thresholds);

// Those that are set: "p99 at most 20ms".
std::vector<std::string> Describe(const Thresholds& thresholds);

// "concurrency 8" or "rate 500/s".
std::string Label(const Level& level);

// A row for each level and, in a mix of a few names, for each name.
Table ResultTable(const Report& report);

// A row for each kind of failure at each level; empty if there were none.
Table ErrorTable(const Report& report);

// One line, without its end.
std::string FormatProgress(const Level& level, const Progress& progress);

std::string FormatJsonReport(const Report& report);

// One page that loads nothing else.
std::string FormatHtmlReport(const Report& report);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_REPORT_H_
