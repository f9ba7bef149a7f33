// Takes a request through the segments of a model that is cut. See
// server/graph/ir/cut.h.

#ifndef TENSORD_SERVER_RUNTIME_SEGMENTS_H_
#define TENSORD_SERVER_RUNTIME_SEGMENTS_H_

#include <memory>
#include <string_view>

#include "server/formats/common/model.h"
#include "server/graph/plan/kernel_cache.h"
#include "server/graph/plan/weight_store.h"
#include "server/runtime/executor.h"
#include "server/runtime/step.h"

namespace tensord {

inline constexpr int kMaxSegments = 256;  // That one request passes through.

// What the segments of one model share.
struct SegmentContext {
  std::shared_ptr<const void> owner;  // Keeps the others alive.
  const Model* model;
  Executor* executor;
  WeightStore* weights;
  KernelCache* kernels;

  // The key of a later segment's plan starts with this, and then a plus sign.
  std::string_view key_prefix;
};

// Returns the task to give the plan of the first segment. If that ends at a
// cut, the task starts the next segment when it is finished, and so on. Each is
// planned, admitted and queued as a request is, while the tensors carried keep
// their share of the budget. `request` sees one run, with the sum of their
// times and all their stages; for Goal::kStages, every segment but the last is
// run.
std::unique_ptr<Task> FollowCuts(SegmentContext context,
                                 std::unique_ptr<StepTask> request);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SEGMENTS_H_
