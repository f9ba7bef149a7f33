#include "server/frontends/grpc/transport/read_gate.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"

namespace tensord::rpc {
namespace {

constexpr uint64_t kSizeMask = 0xFFFFFFFF;

}  // namespace

std::optional<int64_t> PeerSizes::Guess(std::string_view peer) const {
  const uint64_t hash = absl::HashOf(peer);
  const uint64_t entry = entries_[hash % entries_.size()];
  if ((entry ^ hash) > kSizeMask) return std::nullopt;
  return entry & kSizeMask;
}

void PeerSizes::Learn(std::string_view peer, int64_t bytes) {
  const uint64_t hash = absl::HashOf(peer);
  const int64_t size = std::max(bytes, Guess(peer).value_or(0) * 7 / 8);
  entries_[hash % entries_.size()].store((hash & ~kSizeMask) | size,
                                         std::memory_order_relaxed);
}

void ReadGate::Enter(Reader reader, Clock::time_point now) {
  std::unique_lock lock(mutex_);
  if (reader.patience == Patience::kNone && !waiting_.empty() &&
      now - waiting_.front().since >= kCongested) {
    lock.unlock();
    return reader.on_turn(false);
  }
  const void* const id = reader.id;
  if (const auto stale = index_.find(id); stale != index_.end()) {
    Erase(stale->second);
  }
  index_[id] = waiting_.insert(waiting_.end(), {std::move(reader), now});
  Advance(std::move(lock), now);
}

void ReadGate::Leave(const void* id, Clock::time_point now) {
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(id); found != index_.end()) {
    Erase(found->second);
  }
  Advance(std::move(lock), now);
}

void ReadGate::Sweep(Clock::time_point now, int64_t heap_bytes) {
  constexpr int64_t kNoise = 256 << 10;
  std::unique_lock lock(mutex_);
  // Memory that is being freed can hide as much arriving. And senders that are
  // merely slow to be scheduled must not let in more and more.
  quietest_heap_bytes_ = std::min(quietest_heap_bytes_, heap_bytes);
  if (std::abs(heap_bytes - std::exchange(last_heap_bytes_, heap_bytes)) >
          kNoise ||
      heap_bytes > quietest_heap_bytes_ + capacity_) {
    last_progress_ = now;
  }
  while (!reading_.empty() && now - last_progress_ >= kSilence) {
    Erase(reading_.begin());
  }
  Advance(std::move(lock), now);
}

int64_t ReadGate::waiting() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(waiting_);
}

void ReadGate::Erase(Entries::iterator entry) {
  index_.erase(entry->reader.id);
  if (entry->admitted) reading_bytes_ -= entry->reader.bytes;
  (entry->admitted ? reading_ : waiting_).erase(entry);
}

void ReadGate::Advance(std::unique_lock<std::mutex> lock,
                       Clock::time_point now) {
  while (!reading_.empty() && now - reading_.front().since >= kTurn) {
    Erase(reading_.begin());
  }

  std::vector<std::pair<std::function<void(bool)>, bool>> turns;
  while (!waiting_.empty()) {
    Entry& next = waiting_.front();
    if (reading_.empty() || reading_bytes_ + next.reader.bytes <= capacity_) {
      turns.emplace_back(std::move(next.reader.on_turn), true);
      next.admitted = true;
      next.since = last_progress_ = now;
      reading_bytes_ += next.reader.bytes;
      reading_.splice(reading_.end(), waiting_, waiting_.begin());
    } else if (next.reader.patience != Patience::kEndless &&
               now - next.since >= kLongestWait) {
      turns.emplace_back(std::move(next.reader.on_turn), false);
      Erase(waiting_.begin());
    } else {
      break;
    }
  }
  if (index_.empty())
    quietest_heap_bytes_ = std::numeric_limits<int64_t>::max();
  lock.unlock();
  for (const auto& [on_turn, admitted] : turns) on_turn(admitted);
}

}  // namespace tensord::rpc
