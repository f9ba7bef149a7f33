// One request, as the runtime sees it whatever its protocol.

#ifndef TENSORD_SERVER_RUNTIME_TASK_H_
#define TENSORD_SERVER_RUNTIME_TASK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/clock.h"
#include "base/shared_reservation.h"
#include "server/graph/ir/operation.h"
#include "server/graph/plan/plan.h"
#include "server/runtime/scheduler/job.h"
#include "server/runtime/tensor.h"
#include "server/telemetry/timeline.h"

namespace tensord {

// What a request wants to get.
enum class Goal {
  kOutputs,
  kStages,       // Nothing is run.
  kTimedStages,  // It is run, and has its outputs too.
};

struct StageReport {
  std::string operation;
  std::string implementation;
  std::vector<std::string> contexts;  // See Graph::contexts.
  TensorType result;
  Cost cost;
  Clock::duration time = {};
};

struct Result {
  absl::InlinedVector<Tensor, 1> outputs;
  Reservation extra;                // What Task::Accept() asked for.
  std::vector<StageReport> stages;  // Unless the goal is kOutputs.

  Timeline timeline;
  Dispatch dispatch;
  double executions = 1;  // Each member of a merged batch counts as its share.

  int64_t images = 0;  // That were decoded for it.
  int64_t tokens = 0;  // That its texts came to.
};

// Its methods are called by one thread at a time, in the order given here.
class Task {
 public:
  virtual ~Task() = default;

  virtual Goal goal() const = 0;
  virtual const Cancellation& cancellation() const = 0;
  virtual Urgency urgency() const { return {}; }

  // The message that brought it, which it pins until ReadInputs(). The tasks of
  // one message give the same reservation.
  virtual int64_t message_bytes() const = 0;
  virtual SharedReservation& message_reservation() = 0;

  // Shows it the plan that it has got.
  virtual void Planned(const Plan& /*plan*/) {}

  // Called once, as soon as the types are known: before anything runs, unless
  // they depend on the elements. Refuses them, or returns the memory that the
  // request and its reply need besides the tensors.
  virtual absl::StatusOr<int64_t> Accept(TensorTypes inputs,
                                         TensorTypes outputs) = 0;

  // Where a tensor lies if it needs no buffer. It must stay until Finish().
  virtual std::byte* InputInPlace(int /*index*/) const { return nullptr; }
  virtual std::byte* OutputInPlace(int /*index*/) const { return nullptr; }

  // Fills the inputs that are not in place, and lets go of the message. Called
  // at most once.
  virtual absl::Status ReadInputs(absl::Span<const Tensor> inputs) = 0;

  // Called exactly once, and last.
  virtual void Finish(absl::StatusOr<Result> result) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_TASK_H_
