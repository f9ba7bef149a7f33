// Answers a request of many images or texts by running a network on each alone.
// So each has its own shape and no padding, and is merged into batches with
// those of other requests.

#ifndef TENSORD_SERVER_RUNTIME_PIPELINE_FAN_OUT_H_
#define TENSORD_SERVER_RUNTIME_PIPELINE_FAN_OUT_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/thread_pool.h"
#include "server/runtime/pipeline/held_request.h"
#include "server/runtime/step.h"

namespace tensord {

// What the network is given for one item.
struct Feed {
  void Add(int port, Tensor tensor) {
    const auto place =
        std::ranges::lower_bound(inputs, port, {}, &StepTask::Input::port) -
        inputs.begin();
    inputs.insert(inputs.begin() + place, {port, tensor.type()});
    tensors.insert(tensors.begin() + place, std::move(tensor));
  }

  std::vector<StepTask::Input> inputs;  // In the order of the ports.
  std::vector<Tensor> tensors;
  std::vector<int> outputs;  // One for each that the request wants.
  int64_t images = 0;
  int64_t tokens = 0;
};

// Starts an error's message: "input 'image': element 2: ".
std::string AboutElement(std::string_view input, int64_t index);

// Fails if it is over the limit on tensors, or finds no room.
absl::StatusOr<Tensor> AllocateTensor(Executor& executor, TensorType type);

// Makes the feeds of one request.
class Feeder {
 public:
  virtual ~Feeder() = default;

  // Whether Begin() is short enough for a thread that serves the network.
  virtual bool begins_quickly(const StepTask& task) const = 0;

  // Checks all that it can, and returns the number of items, at least 1.
  // `request` has been read, and lasts until the last feed has gone.
  virtual absl::StatusOr<int64_t> Begin(const HeldRequest& request) = 0;

  // That of Prepare(), as Job::cost(). At 0, it is not worth a job of its own.
  virtual int64_t cost(int64_t item) const = 0;

  // Thread-safe. It is called again for an item that found no room.
  virtual absl::StatusOr<Feed> Prepare(int64_t item,
                                       ThreadPool& pool) const = 0;
};

// Finishes `task` with the items' outputs, joined along their first axis. Only
// enough items to keep the workers busy are under way at a time, so a long
// request takes little memory, and others pass it in the queue. One that asks
// for stages gets those of its first item.
void FanOut(std::unique_ptr<StepTask> task, std::unique_ptr<Feeder> feeder,
            std::shared_ptr<const Step> network, Executor& executor);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PIPELINE_FAN_OUT_H_
