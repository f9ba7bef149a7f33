// Tensors in, tensors out: what is served under a model's name.

#ifndef TENSORD_SERVER_RUNTIME_STEP_H_
#define TENSORD_SERVER_RUNTIME_STEP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "server/formats/common/model.h"
#include "server/runtime/scheduler/job.h"
#include "server/runtime/task.h"

namespace tensord {

// How a step that takes text should read it.
struct TextOptions {
  bool operator==(const TextOptions&) const = default;

  bool truncate = true;          // Else text over the model's limit is refused.
  std::string_view prompt_name;  // Empty for the model's default.
  std::optional<int64_t> max_pair_tokens;  // Of the second text of a pair.
};

// A task whose tensors are bound to the ports of a step's signature.
class StepTask : public Task {
 public:
  struct Input {
    int port;
    TensorType type;  // Valid, and agrees with the port.
    // If it is a tensor of strings, its shape. `type` is then uint8[n], for the
    // bytes as server/runtime/strings.h describes them.
    std::optional<Dims> strings;
  };

  // In the order of the ports. Only optional ones may be missing.
  virtual absl::Span<const Input> inputs() const = 0;

  // The port of each output that is wanted.
  virtual absl::Span<const int> outputs() const = 0;

  virtual TextOptions text_options() const { return {}; }

  // The part of message_bytes() that it holds until it is finished.
  virtual int64_t header_bytes() const { return 0; }

  // Copies the elements of one input, at any time before ReadInputs(). In
  // shared memory they may be different the next time.
  virtual absl::Status PeekInput(int index, std::byte* out) const = 0;
};

// Nothing above a step knows the shapes of its outputs until it says them, so
// they may depend on the elements. Thread-safe.
class Step {
 public:
  virtual ~Step() = default;

  virtual const Signature& signature() const = 0;

  // Sees to it that `task` is finished, and does not block. Adds what is to run
  // on a worker to `jobs`, for the caller to submit.
  virtual void Start(std::unique_ptr<StepTask> task, Jobs& jobs) const = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_STEP_H_
