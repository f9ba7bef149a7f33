#include "server/runtime/plan_cache.h"

#include <iterator>
#include <utility>

namespace tensord {

std::shared_ptr<const Plan> PlanCache::Find(std::string_view key, Miss miss) {
  absl::MutexLock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) {
    if (miss == Miss::kCounted) ++stats_.misses;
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
  ++stats_.plans;
  stats_.bytes += entry.bytes();
  entries_.push_front(std::move(entry));
  index_[entries_.front().key] = entries_.begin();
  if (const void* model = entries_.front().plan->model()) {
    int64_t bytes = 0;
    for (auto next = std::next(entries_.begin()); next != entries_.end();) {
      const auto older = next++;
      if (older->plan->model() != model) continue;
      bytes += older->bytes();
      if (bytes > options_.max_network_bytes) Evict(older, evicted);
    }
  }
  while (std::ssize(entries_) > options_.max_plans ||
         stats_.bytes > options_.max_bytes) {
    Evict(std::prev(entries_.end()), evicted);
  }
}

void PlanCache::Erase(std::string_view prefix) {
  Entries evicted;
  absl::MutexLock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->key.starts_with(prefix)) Evict(entry, evicted);
  }
}

void PlanCache::Evict(Entries::iterator entry, Entries& evicted) {
  --stats_.plans;
  stats_.bytes -= entry->bytes();
  index_.erase(entry->key);
  evicted.splice(evicted.end(), entries_, entry);
}

PlanCache::Stats PlanCache::stats() const {
  absl::MutexLock lock(mutex_);
  return stats_;
}

}  // namespace tensord
