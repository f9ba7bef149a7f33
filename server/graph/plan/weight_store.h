// The constants that a model's plans derive from its weights.

#ifndef TENSORD_SERVER_GRAPH_PLAN_WEIGHT_STORE_H_
#define TENSORD_SERVER_GRAPH_PLAN_WEIGHT_STORE_H_

#include <condition_variable>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "base/std_mutex.h"
#include "server/graph/ir/graph.h"
#include "server/graph/plan/planner.h"

namespace tensord {

// For one model version. An expression on weights, such as a transpose or a
// dequantization, is computed by the first plan that has it, with the fast
// kernels, and is a weight itself from then on.
//
// Which expressions those are depends on the graph alone, and a model's graphs
// nearly always agree on them. In case they do not, the store keeps only twice
// what one graph may ask for. Past that, a result belongs to the plan that
// needs it, and counts as that plan's tables do.
//
// Thread-safe. It computes one expression at a time.
class WeightStore {
 public:
  // Puts a constant in the place of each of FindWeightExpressions(). Fails as
  // MakePlan() does.
  absl::Status Fold(Graph& graph, const PlanOptions& options);

  // Of the results that it keeps.
  int64_t bytes() const;

 private:
  using Results = std::vector<Constant>;

  absl::StatusOr<Results> Evaluate(Graph expression, const PlanOptions& options,
                                   Reservation& unkept);
  bool HasRoomFor(const Graph& expression, int64_t elements)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable StdMutex mutex_;
  std::condition_variable computed_;
  bool computing_ ABSL_GUARDED_BY(mutex_) = false;

  // By the text of their expression.
  absl::flat_hash_map<std::string, Results> results_ ABSL_GUARDED_BY(mutex_);

  // Each weight that such a text names, kept so that its address is not reused.
  absl::flat_hash_map<const std::byte*, Constant> weights_
      ABSL_GUARDED_BY(mutex_);

  int64_t room_ ABSL_GUARDED_BY(mutex_) = 1 << 20;  // In elements.
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_WEIGHT_STORE_H_
