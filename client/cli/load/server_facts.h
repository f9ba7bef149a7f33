// What a load test asks the server about itself, over either protocol.

#ifndef TENSORD_CLIENT_CLI_LOAD_SERVER_FACTS_H_
#define TENSORD_CLIENT_CLI_LOAD_SERVER_FACTS_H_

#include <string>

#include "client/cli/load/workload.h"
#include "client/cpp/options.h"

namespace tensord::client::load {

struct BatchCount {
  double requests = 0;
  double batches = 0;
};

// Replies about models say nothing of batches, so the server is asked for its
// totals. One that keeps none adds nothing.
BatchCount CountModelBatches(const ClientOptions& options,
                             const Workload& workload);

// "tensord 0.1.0", or empty if it does not say.
std::string ServerVersion(const ClientOptions& options);

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_SERVER_FACTS_H_
