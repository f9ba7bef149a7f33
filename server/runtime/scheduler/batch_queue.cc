#include "server/runtime/scheduler/batch_queue.h"

#include <algorithm>
#include <utility>

namespace tensord {
namespace {

// A short job takes a twentieth of its handicap to run. One that takes seconds
// would wait for minutes at that rate, so further cost counts for less.
std::chrono::nanoseconds Handicap(int64_t cost) {
  constexpr int64_t kFullRateCost = 64 << 20;
  return std::chrono::nanoseconds(std::min(cost, kFullRateCost + cost / 16));
}

}  // namespace

void BatchQueue::Push(std::unique_ptr<Job> job, Clock::time_point now) {
  const Clock::time_point turn = now + Handicap(job->cost());
  waiting_.emplace(turn, Waiting{std::move(job), now});
}

bool BatchQueue::MaySkip(int64_t cost, int free_workers,
                         Clock::time_point now) {
  // Less than a large message takes to arrive, and more than lies between those
  // that came in one read.
  constexpr auto kQuiet = std::chrono::microseconds(100);
  const bool quiet = now - std::exchange(last_arrival_, now) >= kQuiet;
  return quiet && waiting_.empty() && free_workers > 0 &&
         cost <= options_.max_skipping_cost &&
         options_.max_delay == Clock::duration::zero();
}

BatchQueue::Decision BatchQueue::Pop(int free_workers, Clock::time_point now) {
  if (waiting_.empty()) return {};
  const bool delays = options_.max_delay > Clock::duration::zero();
  // Unless fuller batches were asked for, the other free workers get a share.
  const int64_t most =
      delays
          ? options_.max_size
          : std::min<int64_t>(options_.max_size, CeilDiv(size(), free_workers));

  int64_t count = 0;
  int64_t cost = 0;
  Clock::time_point oldest = now;
  auto end = waiting_.begin();
  for (; end != waiting_.end() && count < most; ++end, ++count) {
    cost = SaturatingAdd(cost, end->second.job->cost());
    if (count > 0 && cost > options_.max_cost) break;
    oldest = std::min(oldest, end->second.arrival);
  }
  const bool full = count == most || cost >= options_.max_cost;
  if (!full && now < oldest + options_.max_delay) {
    return {.ask_again = oldest + options_.max_delay};
  }

  Decision decision;
  decision.batch.reserve(count);
  while (waiting_.begin() != end) {
    decision.batch.push_back(std::move(waiting_.begin()->second.job));
    waiting_.erase(waiting_.begin());
  }
  return decision;
}

Jobs BatchQueue::Remove(const Cancellation& cancellation) {
  Jobs removed;
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    if (&entry->second.job->cancellation() == &cancellation) {
      removed.push_back(std::move(entry->second.job));
      entry = waiting_.erase(entry);
    } else {
      ++entry;
    }
  }
  return removed;
}

}  // namespace tensord
