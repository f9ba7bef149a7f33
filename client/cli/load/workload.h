// The requests that a load test sends, and the answers that they should get.

#ifndef TENSORD_CLIENT_CLI_LOAD_WORKLOAD_H_
#define TENSORD_CLIENT_CLI_LOAD_WORKLOAD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/models.h"
#include "client/cpp/options.h"
#include "client/cpp/tensor.h"

namespace tensord::client::load {

class SharedRegion;

enum class Mode : uint8_t { kUnary, kBatch, kStream };

// A request as its user wrote it: one of `json`, `model` and `steps`.
struct RequestSpec {
  std::string name;    // Results are grouped by it.
  std::string origin;  // Where it was written, if not on the command line.
  double weight = 1;
  std::string json;  // A RunRequest, whose elements may be left out.
  std::string model;
  std::vector<std::string> steps;
  std::vector<std::string> inputs;  // For `model`, or the one for `steps`.
  std::string expect;  // An INPUT that the first output must equal.
};

// A request that is ready to send any number of times.
struct Target {
  int group = 0;  // Its name's index in the workload.
  double weight = 1;
  std::string model;       // Empty for native steps.
  std::string inputs;      // Their types, for the report.
  bool has_items = false;  // Texts or files, each of which runs by itself.
  std::string method;

  // In batch mode, a batch of one; batches are joined by concatenation.
  absl::Cord message;

  std::vector<NamedTensor> expected;
  absl::Cord http_reply;  // Over HTTP, the whole body that has those.
  std::shared_ptr<SharedRegion> region;  // If the elements travel there.
};

struct Workload {
  Mode mode = Mode::kUnary;
  bool check = true;  // Whether answers are compared with `expected`.
  std::vector<std::string> names;
  std::vector<Target> targets;
};

// "image bytes[1] of 1400000 bytes, mask int64[1, 8]".
std::string DescribeInputs(const InferRequest& request);

bool HasItems(const InferRequest& request);

// Reads the inputs, and sends each request once, alone. Fails if any is refused
// or differs from its `expect`. Since a result depends on its request alone,
// these answers are what every later one must equal, bit for bit.
//
// The requests and answers together may take up to 4 GiB.
absl::Status AddTargets(const ClientOptions& options,
                        const std::vector<RequestSpec>& specs,
                        bool shared_memory, Workload& workload);

// Reads JSON Lines, as docs/load-testing.md describes them.
absl::StatusOr<std::vector<RequestSpec>> ReadMixFile(const std::string& path);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_WORKLOAD_H_
