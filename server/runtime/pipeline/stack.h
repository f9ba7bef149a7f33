// Joins the outputs of a request's items.

#ifndef TENSORD_SERVER_RUNTIME_PIPELINE_STACK_H_
#define TENSORD_SERVER_RUNTIME_PIPELINE_STACK_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "server/runtime/pipeline/held_request.h"
#include "server/runtime/task.h"

namespace tensord {

// The items must agree in their shapes. Not thread-safe.
class Stack {
 public:
  Stack(HeldRequest& request, int64_t items)
      : request_(request), items_(items) {}

  // The first to come has the request accept the outputs, and allocates them.
  absl::Status Add(int64_t item, Result part);

  Result Finish() && { return std::move(whole_); }

 private:
  absl::Status Allocate(Result& first);

  HeldRequest& request_;
  const int64_t items_;
  std::vector<TensorType> types_;  // Of one item's outputs.
  Result whole_ = {.executions = 0};
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PIPELINE_STACK_H_
