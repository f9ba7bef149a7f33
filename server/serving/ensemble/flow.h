// How tensors flow through one of Triton's ensembles.

#ifndef TENSORD_SERVER_SERVING_ENSEMBLE_FLOW_H_
#define TENSORD_SERVER_SERVING_ENSEMBLE_FLOW_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/serving/repository/config.h"
#include "server/serving/repository/repository.h"

namespace tensord {

inline constexpr int kMaxEnsembleSteps = 1024;

// Tensors are numbered, and the first are the ensemble's inputs.
struct Flow {
  struct Link {
    std::string port;  // The member's.
    int tensor;
  };

  struct Member {
    std::string model;
    std::string version;  // Empty for the highest.
    std::vector<Link> inputs;
    std::vector<Link> outputs;
  };

  // Fails unless each tensor is made once and without a cycle, and the members
  // that are being served have the ports, and agree on their types.
  static absl::StatusOr<Flow> Read(const inference::ModelConfig& config,
                                   const Repository& repository);

  Signature signature;
  int tensors = 0;
  std::vector<int> outputs;     // The tensor of each output port.
  std::vector<Member> members;  // Each comes after those that it reads from.
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_ENSEMBLE_FLOW_H_
