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
#include "base/model_memory.h"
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
// A weight that can be computed back from a result, as from its packed form, is
// then released: see Constant. So a model holds each weight once, unless a plan
// also reads it as it was.
//
// Thread-safe. It computes one expression at a time.
class WeightStore {
 public:
  // `account`, if given, must outlive the store. It has been charged for the
  // model's own weights, and is kept up to date from there.
  explicit WeightStore(MemoryAccount* account = nullptr) : account_(account) {}

  // Puts a constant in the place of each of FindWeightExpressions(). Fails as
  // MakePlan() does, and if the account has no room.
  absl::Status Fold(Graph& graph, const PlanOptions& options);

  // Of the results that it keeps.
  int64_t bytes() const;

 private:
  using Results = std::vector<Constant>;

  struct Weight {
    Constant constant;
    int generation = 0;  // The most expressions between the model and this.
  };

  absl::Status Pin(const Constant& constant);
  absl::StatusOr<Results> Evaluate(const Graph& expression,
                                   const PlanOptions& options,
                                   Reservation& unkept);
  bool HasRoomFor(const Graph& expression, int64_t elements)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Keep(const Graph& expression, Results& results, Backend backend)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ChargeForRebuilt();

  MemoryAccount* const account_;
  mutable StdMutex mutex_;
  std::condition_variable computed_;
  bool computing_ ABSL_GUARDED_BY(mutex_) = false;

  // By the text of their expression.
  absl::flat_hash_map<std::string, Results> results_ ABSL_GUARDED_BY(mutex_);

  // Each weight that such a text names, kept so that its id is not reused.
  absl::flat_hash_map<const void*, Weight> weights_ ABSL_GUARDED_BY(mutex_);

  // Those that the account is not charged for.
  std::vector<Constant> released_ ABSL_GUARDED_BY(mutex_);

  int64_t room_ ABSL_GUARDED_BY(mutex_) = 1 << 20;  // In elements.
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_WEIGHT_STORE_H_
