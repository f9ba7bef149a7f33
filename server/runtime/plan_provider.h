// Gives each request its plan: from the cache, or made on a worker.

#ifndef TENSORD_SERVER_RUNTIME_PLAN_PROVIDER_H_
#define TENSORD_SERVER_RUNTIME_PLAN_PROVIDER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "base/std_mutex.h"
#include "server/graph/ir/limits.h"
#include "server/graph/plan/planner.h"
#include "server/runtime/plan_cache.h"
#include "server/runtime/scheduler/scheduler.h"
#include "server/runtime/task.h"

namespace tensord {

// All that a plan is made from. It owns that, since other requests may wait for
// the plan after its own has left. Thread-safe.
class Recipe {
 public:
  virtual ~Recipe() = default;

  // Equal for recipes whose graphs are equal, as far as is known. Any Build()
  // may find that a graph depends on more, and so change it.
  virtual std::string Key() const = 0;

  virtual absl::StatusOr<Graph> Build(const Limits& limits) const = 0;

  // What its plan shares with others, if anything.
  virtual WeightStore* weights() const { return nullptr; }
  virtual KernelCache* kernels() const { return nullptr; }
};

// A plan is made once, however many tasks wait for it, and the making stops
// when the last of them is cancelled. Thread-safe.
class PlanProvider {
 public:
  struct Options {
    PlanOptions plan;  // Its budget also counts the messages that wait.
    Limits limits;
    int64_t max_waiting;
  };

  // Takes a task on from its plan. What it adds to the jobs is submitted.
  using Admit = std::function<void(std::shared_ptr<const Plan>,
                                   std::unique_ptr<Task>, Jobs&)>;

  // `scheduler` must have ended its jobs before this is destroyed.
  PlanProvider(const Options& options, Scheduler& scheduler, Admit admit);

  // Null unless the plan is cached.
  std::shared_ptr<const Plan> Find(std::string_view key) {
    return cache_.Find(key, PlanCache::Miss::kUncounted);
  }

  // For a task whose plan was not found. Admits or finishes it, now or later on
  // a worker. The caller submits `jobs`.
  void Await(std::shared_ptr<const Recipe> recipe, std::unique_ptr<Task> task,
             Jobs& jobs);

  // Makes and caches a plan on this thread, before any task needs it.
  absl::Status Prepare(const Recipe& recipe);

  // Finishes the tasks that wait with `cancellation`, once that is requested.
  void Cancel(const Cancellation& cancellation);

  // Drops the cached plans whose keys start with `prefix`.
  void Forget(std::string_view prefix) { cache_.Erase(prefix); }

  // A miss is a plan being made. To wait for another's is no miss, and no hit.
  PlanCache::Stats stats() const { return cache_.stats(); }

  int64_t waiting() const { return waiting_; }

 private:
  struct Waiter {
    // Before the task is admitted or answered, either of which needs the room.
    void Unreserve() {
      message = nullptr;
      copies = {};
    }

    std::shared_ptr<const Recipe> recipe;
    std::unique_ptr<Task> task;
    SharedReservation::Share message;
    Reservation copies;  // Of the message's header, in the recipe and the key.
  };

  // The making of one plan.
  struct Flight {
    Cancellation cancellation;
    std::vector<Waiter> waiters;  // Guarded by the provider's mutex.
  };

  class Errand;

  absl::StatusOr<std::shared_ptr<const Plan>> Make(const Recipe& recipe,
                                                   ThreadPool& pool) const;
  absl::Status Reserve(int64_t key_bytes, Waiter& waiter);
  std::vector<Waiter> Land(const std::string& key, Flight& flight);

  const Options options_;
  Scheduler& scheduler_;
  const Admit admit_;
  PlanCache cache_;
  std::atomic<int64_t> waiting_ = 0;

  StdMutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PLAN_PROVIDER_H_
