#include "server/runtime/scheduler/batch_queue.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tensord {
namespace {

// A short job takes a twentieth of its handicap to run. One that takes seconds
// would wait for minutes at that rate, so further cost counts for less.
std::chrono::nanoseconds Handicap(int64_t cost) {
  constexpr int64_t kFullRateCost = 64 << 20;
  return std::chrono::nanoseconds(std::min(cost, kFullRateCost + cost / 16));
}

// Costs count a pass over the weights once, and an eighth of it for each row of
// float32. So this holds up to 24 rows, beyond which fetching hides behind the
// arithmetic.
bool MostlyFetchesWeights(const Job& job) {
  return job.weights().model != nullptr &&
         job.cost() / 4 <= job.weights().bytes;
}

// Likewise about 128 rows in all. More would gain nothing, and all would wait.
constexpr int64_t kMergedPasses = 16;

// How far into the queue a batch looks for its members.
constexpr int kMaxLookahead = 256;

}  // namespace

void BatchQueue::Push(std::unique_ptr<Job> job, Clock::time_point now) {
  const Urgency urgency = job->urgency();
  const Turn turn = {urgency.priority,
                     urgency.since.value_or(now) + Handicap(job->cost())};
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

  const Job& first = *waiting_.begin()->second.job;
  const bool merges =
      MostlyFetchesWeights(first) && first.cost() > options_.max_cost / 2;
  const LayerWeights shared = merges ? first.weights() : LayerWeights();
  const int64_t max_cost =
      merges ? kMergedPasses * shared.bytes : options_.max_cost;
  absl::InlinedVector<decltype(waiting_)::iterator, 32> members;
  int64_t cost = 0;
  int passed = 0;
  Clock::time_point oldest = now;
  for (auto entry = waiting_.begin();
       entry != waiting_.end() && std::ssize(members) < most &&
       passed < kMaxLookahead;
       ++entry) {
    const Job& job = *entry->second.job;
    if (merges &&
        (job.weights().model != shared.model || !MostlyFetchesWeights(job))) {
      ++passed;
      continue;
    }
    cost = SaturatingAdd(cost, job.cost() - shared.bytes);
    if (!members.empty() && cost > max_cost) break;
    members.push_back(entry);
    oldest = std::min(oldest, entry->second.arrival);
  }
  const bool full = std::ssize(members) == most || cost >= max_cost;
  if (!full && now < oldest + options_.max_delay) {
    return {.ask_again = oldest + options_.max_delay};
  }

  Decision decision;
  decision.batch.reserve(members.size());
  for (const auto member : members) {
    decision.batch.push_back(std::move(member->second.job));
    waiting_.erase(member);
  }
  return decision;
}

Jobs BatchQueue::Remove(const Cancellation& cancellation) {
  return RemoveIf(
      [&](const Job& job) { return &job.cancellation() == &cancellation; });
}

Jobs BatchQueue::RemoveExpired(Clock::time_point now) {
  return RemoveIf([&](const Job& job) { return job.urgency().deadline < now; });
}

Jobs BatchQueue::RemoveIf(absl::FunctionRef<bool(const Job&)> leaves) {
  Jobs removed;
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    if (leaves(*entry->second.job)) {
      removed.push_back(std::move(entry->second.job));
      entry = waiting_.erase(entry);
    } else {
      ++entry;
    }
  }
  return removed;
}

}  // namespace tensord
