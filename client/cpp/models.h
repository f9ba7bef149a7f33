// What the calls about models take and return.

#ifndef TENSORD_CLIENT_CPP_MODELS_H_
#define TENSORD_CLIENT_CPP_MODELS_H_

#include <string>
#include <vector>

#include "client/cpp/tensor.h"

namespace tensord::client {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

struct InferRequest {
  std::string model;
  std::string version;  // Empty lets the server choose.
  std::vector<NamedTensor> inputs;
  std::vector<std::string> outputs;  // Empty means all.

  // Above 0, each output is so many strings "SCORE:INDEX:LABEL", the best
  // first.
  int top = 0;

  // For a model that takes text.
  std::string prompt_name;
  bool truncate = true;  // Else a text that is too long is refused.
};

struct ModelMetadata {
  struct Port {
    std::string name;
    TensorType type;  // A length of -1 stands for any.
  };
  std::string name;
  std::vector<std::string> versions;
  std::string platform;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// One version of a model in the server's repository.
struct ModelIndexEntry {
  std::string name;
  std::string version;
  std::string state;   // READY, UNAVAILABLE, LOADING or UNLOADING.
  std::string reason;  // Why it is not ready.
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_MODELS_H_
