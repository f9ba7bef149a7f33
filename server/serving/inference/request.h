// What a frontend hands the InferenceService, and what it gets back.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_REQUEST_H_
#define TENSORD_SERVER_SERVING_INFERENCE_REQUEST_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/runtime/step.h"
#include "server/runtime/task.h"
#include "server/serving/inference/datatype.h"
#include "server/serving/shared_memory/region.h"
#include "server/telemetry/metrics.h"

namespace tensord {

// All but the elements. Nothing in it has been checked, except that there are
// at most kMaxPorts inputs and outputs. Its views last as long as its
// InferCall.
struct InferRequest {
  struct Input {
    std::string_view name;
    std::string_view datatype;
    DimsView shape;
    std::optional<RegionSpan> shared;  // Else its elements are in the message.
  };

  struct Output {
    std::string_view name;
    std::optional<RegionSpan> shared;
    int64_t classes = 0;  // Above 0, it asks for so many of the top classes.
  };

  std::string_view model;
  std::string_view version;  // Empty for the highest.
  absl::InlinedVector<Input, 2> inputs;
  absl::InlinedVector<Output, 2> outputs;  // Empty for all.
  Goal goal = Goal::kOutputs;
  Urgency urgency;
  TextOptions text;
  int64_t classes = 0;  // For each output, if they are not listed.

  // The names of some parameters that have no effect, for a warning.
  std::vector<std::string_view> ignored_parameters;

  // The memory that the message takes until its elements have been read, and
  // that the rest of it takes until the reply has gone.
  int64_t message_bytes = 0;
  int64_t header_bytes = 0;
};

// Its views last until InferCall::Finish() returns.
struct InferResponse {
  struct Output {
    std::string_view name;
    TensorType type;
    HeldBuffer elements;      // Empty if they went to shared memory.
    bool is_strings = false;  // Then of `type` only the shape holds.

    std::string_view datatype() const {
      return is_strings ? kBytesName : ProtocolName(type.dtype);
    }
  };

  std::string_view model;
  int64_t version = 0;
  absl::InlinedVector<Output, 1> outputs;  // In the order asked for.
  std::vector<StageReport> stages;         // Unless the goal is kOutputs.
  Reservation header;                      // To be kept with the reply.
  int64_t tokens = 0;                      // That its texts came to.
};

// The frontend's side of one request. Elements stay in its message until there
// is a buffer for them, so that they are copied once. Its methods are called by
// one thread at a time.
class InferCall {
 public:
  virtual ~InferCall() = default;

  virtual const Cancellation& cancellation() const = 0;
  virtual Clock::duration age() const = 0;

  // For an input that is not in shared memory, by its position in the request.
  // The first comes first, and checks what it can without reading.
  virtual absl::Status CheckElements(int input, const TensorType& type) = 0;
  // In its place for BYTES. Returns their size as server/runtime/strings.h lays
  // them out, and they are then read as so many of uint8.
  virtual absl::StatusOr<int64_t> CheckStrings(int input, int64_t count) = 0;
  virtual absl::Status ReadElements(int input, const TensorType& type,
                                    std::byte* out) const = 0;

  // Where the elements lie, aligned and reserved, if they need no copy. They
  // then stay until Finish().
  virtual std::byte* ElementsInPlace(int /*input*/) { return nullptr; }

  // No more elements will be read.
  virtual void ReleaseMessage() = 0;

  // Fails if one reply cannot carry so many bytes of elements.
  virtual absl::Status CheckReplySize(int64_t bytes) const = 0;

  // Counts the request in `metrics`, just before it is finished.
  virtual void Count(RequestMetrics& metrics, const absl::Status& outcome,
                     const Timeline& timeline) = 0;

  // Called exactly once, and last.
  virtual void Finish(absl::StatusOr<InferResponse> response) = 0;
};

// Starts an error's message: "input 'image': ".
std::string About(std::string_view side, std::string_view name);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_REQUEST_H_
