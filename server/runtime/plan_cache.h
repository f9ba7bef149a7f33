// Keeps the plans that were used last.

#ifndef TENSORD_SERVER_RUNTIME_PLAN_CACHE_H_
#define TENSORD_SERVER_RUNTIME_PLAN_CACHE_H_

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/graph/plan/plan.h"

namespace tensord {

// Thread-safe. An evicted plan lives on while it is in use.
class PlanCache {
 public:
  struct Options {
    int64_t max_plans = 1024;
    int64_t max_bytes = 32 << 20;  // Of keys and footprints.

    // A network with inputs of many lengths would otherwise grow by all of
    // that. Planning it again takes little beside running it.
    int64_t max_network_bytes = 8 << 20;
  };

  struct Stats {
    int64_t hits = 0;
    int64_t misses = 0;
    int64_t plans = 0;
    int64_t bytes = 0;
  };

  PlanCache() : PlanCache(Options()) {}
  explicit PlanCache(const Options& options) : options_(options) {}

  // Null if there is none.
  enum class Miss { kCounted, kUncounted };
  std::shared_ptr<const Plan> Find(std::string_view key,
                                   Miss miss = Miss::kCounted);

  // Does nothing if `key` is there already, or the plan alone is too large.
  void Insert(std::string key, std::shared_ptr<const Plan> plan);

  // Drops the plans whose keys start with `prefix`.
  void Erase(std::string_view prefix);

  Stats stats() const;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Plan> plan;

    int64_t bytes() const { return std::ssize(key) + plan->footprint(); }
  };
  using Entries = std::list<Entry>;

  void Evict(Entries::iterator entry, Entries& evicted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  mutable absl::Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);  // The most recently used first.
  absl::flat_hash_map<std::string_view, Entries::iterator> index_
      ABSL_GUARDED_BY(mutex_);
  Stats stats_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PLAN_CACHE_H_
