// The flags of tensorctl load, and what they ask for.

#ifndef TENSORD_CLIENT_CLI_LOAD_FLAGS_H_
#define TENSORD_CLIENT_CLI_LOAD_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cli/command.h"
#include "client/cli/load/driver.h"
#include "client/cli/load/report.h"
#include "client/cli/load/workload.h"

namespace tensord::client::load {

struct Flags {
  // The flags point into this object.
  Usage Describe();

  absl::StatusOr<Mode> ToMode() const;
  absl::StatusOr<std::vector<Level>> ToLevels() const;
  absl::StatusOr<std::vector<RequestSpec>> ToSpecs(Arguments arguments) const;

  std::string model, mix, expect;
  std::string mode = "unary";
  int batch_size = 32;
  bool shared_memory = false;
  bool no_check = false;

  std::string concurrency, rate;
  bool poisson = false;
  int max_in_flight = 1024;
  int connections = 1;
  absl::Duration duration = absl::Seconds(10);
  absl::Duration warmup = absl::Seconds(1);

  std::string json, html;
  bool progress = false;
  Thresholds thresholds;
};

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_FLAGS_H_
