// One request, as the executor sees it whatever its protocol.

#ifndef TENSORD_SERVER_RUNTIME_TASK_H_
#define TENSORD_SERVER_RUNTIME_TASK_H_

#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/runtime/memory/held_buffer.h"
#include "server/runtime/scheduler/job.h"

namespace tensord {

struct Result {
  // One for each of the plan's outputs, empty if it was written in place.
  absl::InlinedVector<HeldBuffer, 1> outputs;
  Reservation extra;  // What Task::extra_bytes() asked for.

  Clock::duration reading = {};
  Clock::duration queued = {};
  Clock::duration computing = {};
  int batch_size = 1;
};

// Its methods are called by one thread at a time.
class Task {
 public:
  virtual ~Task() = default;

  virtual const Cancellation& cancellation() const = 0;

  // Memory that the request and its reply need besides the tensors.
  virtual int64_t extra_bytes() const = 0;

  // Where a tensor lies if it needs no buffer. It must stay until Finish().
  virtual const std::byte* InputInPlace(int /*index*/) const { return nullptr; }
  virtual std::byte* OutputInPlace(int /*index*/) const { return nullptr; }

  // Fills a buffer for each input, but for the null ones of those in place, and
  // lets go of the message. Called at most once.
  virtual absl::Status ReadInputs(absl::Span<std::byte* const> buffers) = 0;

  // Called exactly once, and last.
  virtual void Finish(absl::StatusOr<Result> result) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_TASK_H_
