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
