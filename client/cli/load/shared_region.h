// One request's tensors in POSIX shared memory, by Triton's extension.

#ifndef TENSORD_CLIENT_CLI_LOAD_SHARED_REGION_H_
#define TENSORD_CLIENT_CLI_LOAD_SHARED_REGION_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/client.h"

namespace tensord::client::load {

// Registered with the server for as long as it lives. Calls in flight together
// share it, since they all write the same bits.
class SharedRegion {
 public:
  // Holds the request's inputs, and has room for `outputs`.
  static absl::StatusOr<std::shared_ptr<SharedRegion>> Create(
      const Client& client, const InferRequest& request,
      const std::vector<NamedTensor>& outputs);

  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  // The request, pointing into the region.
  const absl::Cord& message() const { return message_; }

  // Whether the region holds `outputs`, which it then spoils, so that they must
  // be written again. REQUIRES: no call is in flight.
  bool TakeOutputs();

 private:
  struct Placed {
    Tensor tensor;
    size_t offset;
  };

  explicit SharedRegion(Client client);
  absl::Status Map();
  absl::Status Register();

  const Client client_;
  const std::string name_;
  std::vector<Placed> outputs_;
  absl::Cord message_;
  char* memory_ = nullptr;
  size_t size_ = 0;
  bool registered_ = false;
};

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_SHARED_REGION_H_
