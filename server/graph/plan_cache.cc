#include "server/graph/plan_cache.h"

#include <iterator>
#include <utility>

namespace tensord {

std::shared_ptr<const Plan> PlanCache::Find(std::string_view key) {
  absl::MutexLock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) {
    ++stats_.misses;
    return nullptr;
  }
  ++stats_.hits;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->plan;
}

void PlanCache::Insert(std::string key, std::shared_ptr<const Plan> plan) {
  Entry entry{std::move(key), std::move(plan)};
  if (entry.bytes() > options_.max_bytes) return;

  Entries evicted;  // Destroyed after the lock is released.
  absl::MutexLock lock(mutex_);
  if (index_.contains(entry.key)) return;
  stats_.bytes += entry.bytes();
  entries_.push_front(std::move(entry));
  index_[entries_.front().key] = entries_.begin();
  while (std::ssize(entries_) > options_.max_plans ||
         stats_.bytes > options_.max_bytes) {
    stats_.bytes -= entries_.back().bytes();
    index_.erase(entries_.back().key);
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }
  stats_.plans = std::ssize(entries_);
}

PlanCache::Stats PlanCache::stats() const {
  absl::MutexLock lock(mutex_);
  return stats_;
}

}  // namespace tensord
