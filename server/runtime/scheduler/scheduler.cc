#include "server/runtime/scheduler/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord {
namespace {

constexpr Clock::time_point kNever = Clock::time_point::max();

// How many tiny jobs' worth one submission may run on the caller's thread.
constexpr int kTinyJobsInline = 16;

// A network gives way to jobs that cost so many times less. Planning one takes
// some milliseconds.
constexpr int64_t kGivingWayRatio = 8;
constexpr int64_t kErrandCost = 100 << 20;

// How long the caller of a split polls for its helpers before it sleeps.
constexpr std::chrono::microseconds kLastTaskWait(30);

// How long a helper polls for a network's next stage. A small network's stages
// take about as long as waking a thread.
constexpr std::chrono::microseconds kNextSplitWait(150);

absl::Status Expired() {
  return absl::DeadlineExceededError(
      "timeout: it passed while the request waited for a worker");
}

// Abandons the jobs that are too late, and returns the others.
absl::Span<std::unique_ptr<Job>> WithoutExpired(
    absl::Span<std::unique_ptr<Job>> batch) {
  size_t kept = 0;
  for (std::unique_ptr<Job>& job : batch) {
    const Clock::time_point deadline = job->urgency().deadline;
    if (deadline == kNever || Clock::now() <= deadline) {
      std::swap(batch[kept++], job);
    } else {
      std::exchange(job, nullptr)->Abandon(Expired());
    }
  }
  return batch.first(kept);
}

}  // namespace

// A ParallelFor() in progress. It lives on its caller's stack.
struct Scheduler::Split {
  bool RunNext(int thread) {
    const int64_t index = next++;
    if (index < count) task(index, thread);
    return index < count;
  }

  const int64_t count;
  const Task task;
  const int threads;
  std::atomic<int64_t> next = 0;

  // Changed under the scheduler's mutex.
  int next_thread = 1;
  std::atomic<int> helpers = 0;
  std::condition_variable helpers_left;
};

Scheduler::Scheduler(Options options)
    : options_(std::move(options)),
      queue_(options_.batch),
      busy_since_(options_.threads, kNever),
      free_workers_(options_.threads) {
  for (int worker = 0; worker < options_.threads; ++worker) {
    workers_.emplace_back(&Scheduler::Work, this, worker);
  }
}

Scheduler::~Scheduler() {
  StopDelaying();
  const StdLock lock(mutex_);
  ending_ = true;
  wake_.notify_all();
}

void Scheduler::Submit(Jobs jobs, bool pipelined) {
  if (AreTiny(jobs)) {
    const size_t step = options_.batch.max_size;
    for (size_t at = 0; at < jobs.size(); at += step) {
      RunBatch(absl::MakeSpan(jobs).subspan(at, step), SerialPool(),
               /*gives_way=*/false);
    }
    return;
  }

  int wakes = 0;
  {
    const Clock::time_point now = Clock::now();
    StdLock lock(mutex_);
    if (jobs.size() == 1 && !pipelined && !jobs[0]->is_errand() &&
        queue_.MaySkip(jobs[0]->cost(), free_workers_ - skipping_, now)) {
      ++skipping_;
      lock.unlock();
      RunBatch(absl::MakeSpan(jobs), SerialPool(), /*gives_way=*/false);
      --skipping_;
      return;
    }
    for (std::unique_ptr<Job>& job : jobs) {
      const bool errand = job->is_errand();
      if (job->cancellation().requested ||
          (!errand && queue_.size() == options_.max_queued)) {
        continue;
      }
      (errand ? errands_ : queue_).Push(std::move(job), now);
      wakes = std::min(wakes + 1, free_workers_);
    }
    CountQueued();
  }
  while (wakes-- > 0) wake_.notify_one();

  for (const std::unique_ptr<Job>& job : jobs) {
    if (job == nullptr) continue;
    if (job->cancellation().requested) {
      job->Abandon(Cancelled());
    } else {
      job->Abandon(absl::UnavailableError(
          absl::StrCat("queue: it is full at ", options_.max_queued,
                       " requests; try again")));
    }
  }
}

void Scheduler::Cancel(Cancellation& cancellation) {
  Jobs removed;
  {
    const StdLock lock(mutex_);
    cancellation.requested = true;
    removed = queue_.Remove(cancellation);
    std::ranges::move(errands_.Remove(cancellation),
                      std::back_inserter(removed));
    CountQueued();
  }
  for (const std::unique_ptr<Job>& job : removed) job->Abandon(Cancelled());
}

void Scheduler::Expire() {
  Jobs removed;
  {
    const StdLock lock(mutex_);
    removed = queue_.RemoveExpired(Clock::now());
    CountQueued();
  }
  for (const std::unique_ptr<Job>& job : removed) job->Abandon(Expired());
}

void Scheduler::StopDelaying() {
  const StdLock lock(mutex_);
  queue_.StopDelaying();
  wake_.notify_all();
}

int64_t Scheduler::queued() const { return queued_; }

Clock::duration Scheduler::stalled_for() const {
  const StdLock lock(mutex_);
  const Clock::time_point latest = std::ranges::max(busy_since_);
  return latest == kNever ? Clock::duration::zero() : Clock::now() - latest;
}

bool Scheduler::AreTiny(const Jobs& jobs) const {
  if (options_.batch.max_delay > Clock::duration::zero()) return false;
  int64_t total = 0;
  for (const std::unique_ptr<Job>& job : jobs) {
    if (job->cost() > options_.tiny_cost || job->is_errand()) return false;
    total += job->cost();
  }
  return total <= kTinyJobsInline * options_.tiny_cost;
}

void Scheduler::RunBatch(absl::Span<std::unique_ptr<Job>> batch,
                         ThreadPool& pool, bool gives_way) {
  batch = WithoutExpired(batch);
  if (batch.empty()) return;
  const void* model = batch[0]->weights().model;
  const Dispatch dispatch = {
      static_cast<int>(batch.size()),
      model != nullptr && std::ranges::all_of(batch, [&](const auto& job) {
        return job->weights().model == model;
      })};
  if (options_.on_batch && !batch[0]->is_errand())
    options_.on_batch(dispatch.size);
  if (dispatch.merged) return RunInTurns(batch, dispatch, pool, gives_way);
  for (std::unique_ptr<Job>& job : batch)
    RunInTurns({&job, 1}, dispatch, pool, gives_way);
}

void Scheduler::RunInTurns(absl::Span<std::unique_ptr<Job>> jobs,
                           Dispatch dispatch, ThreadPool& pool,
                           bool gives_way) {
  const int64_t cost = jobs[0]->cost();
  const uint64_t priority = jobs[0]->urgency().priority;
  std::optional<Clock::time_point>
      even;  // When its own time will match what it gave.
  for (size_t left = jobs.size(); left > 0;) {
    for (std::unique_ptr<Job>& job : jobs) {
      if (job == nullptr) continue;
      dispatch.position = static_cast<int>(&job - jobs.data());
      if (job->cancellation().requested) {
        job->Abandon(Cancelled());
      } else if (!job->Advance(pool, dispatch)) {
        continue;
      }
      job.reset();
      --left;
    }
    if (left == 0 || backlog_ == 0 || !gives_way) continue;
    if (const Clock::time_point start = Clock::now(); start >= even) {
      RunShorterJobs(cost, priority);
      const Clock::time_point end = Clock::now();
      even = end + (end - start);
    }
  }
}

void Scheduler::RunShorterJobs(int64_t cost, uint64_t priority) {
  const int64_t most = cost / kGivingWayRatio;
  StdLock lock(mutex_);
  if (free_workers_ > 0) return;
  const bool plans = errands_.size() > 0 && kErrandCost <= most;
  if (!plans && (queue_.size() == 0 || queue_.next().cost() > most ||
                 queue_.next().urgency().priority > priority)) {
    return;
  }
  Jobs batch = (plans ? errands_ : queue_).Pop(1, Clock::now()).batch;
  CountQueued();
  lock.unlock();
  if (!batch.empty())
    RunBatch(absl::MakeSpan(batch), *this, /*gives_way=*/false);
}

BatchQueue::Decision Scheduler::Pop(Clock::time_point now) {
  BatchQueue::Decision decision;
  if (!errands_turn_ || errands_.size() == 0) {
    decision = queue_.Pop(free_workers_, now);
  }
  const bool takes_errand = decision.batch.empty() && errands_.size() > 0;
  errands_turn_ = !takes_errand;
  return takes_errand ? errands_.Pop(free_workers_, now) : std::move(decision);
}

void Scheduler::CountQueued() {
  queued_ = queue_.size();
  backlog_ = queue_.size() + errands_.size();
}

void Scheduler::Work(int worker) {
  pthread_setname_np(pthread_self(), "tensord-worker");
  StdLock lock(mutex_);
  bool helped = false;
  while (true) {
    const Clock::time_point now = Clock::now();
    BatchQueue::Decision decision = Pop(now);
    if (!decision.batch.empty()) {
      CountQueued();
      --free_workers_;
      busy_since_[worker] = now;
      // What is left may be a batch that no sleeping worker has a timer for.
      if (backlog_ > 0 && free_workers_ > 0) wake_.notify_one();
      lock.unlock();
      const bool network = decision.batch[0]->weights().model != nullptr;
      if (network) ++networks_;
      RunBatch(absl::MakeSpan(decision.batch), *this, /*gives_way=*/true);
      if (network) --networks_;
      lock.lock();
      ++free_workers_;
      busy_since_[worker] = kNever;
    } else if (Help()) {
      helped = true;
    } else if (std::exchange(helped, false) && networks_ > 0) {
      AwaitNextSplit();
    } else if (ending_) {
      return;
    } else if (decision.ask_again == kNever) {
      wake_.wait(lock);
    } else {
      wake_.wait_until(lock, decision.ask_again);
    }
  }
}

// Joins a split, if one has room. Requests come first, so a helper leaves as
// soon as one is queued, and counts as free all along.
bool Scheduler::Help() {
  const auto open = std::ranges::find_if(splits_, [](const Split* split) {
    return split->next_thread < split->threads && split->next < split->count;
  });
  if (open == splits_.end() || backlog_ > 0) return false;
  Split& split = **open;
  const int thread = split.next_thread++;
  ++split.helpers;
  mutex_.unlock();
  while (backlog_ == 0 && split.RunNext(thread)) {
  }
  mutex_.lock();
  if (--split.helpers == 0) split.helpers_left.notify_one();
  return true;
}

void Scheduler::AwaitNextSplit() {
  const int64_t seen = splits_begun_;
  mutex_.unlock();
  const Clock::time_point patience = Clock::now() + kNextSplitWait;
  while (splits_begun_ == seen && networks_ > 0 && backlog_ == 0 &&
         Clock::now() < patience) {
  }
  mutex_.lock();
}

void Scheduler::ParallelFor(int64_t count, Task task) {
  Split split{count, task, static_cast<int>(std::min<int64_t>(size(), count))};
  if (split.threads <= 1) return SerialPool().ParallelFor(count, task);

  StdLock lock(mutex_);
  splits_.push_back(&split);
  int wakes = std::min(split.threads - 1, free_workers_);
  lock.unlock();
  ++splits_begun_;
  while (wakes-- > 0) wake_.notify_one();

  while (split.RunNext(0)) {
  }
  // The helpers are on their last tasks, which often end sooner than this
  // thread could sleep and be woken.
  const Clock::time_point patience = Clock::now() + kLastTaskWait;
  while (split.helpers > 0 && Clock::now() < patience) {
  }
  lock.lock();
  std::erase(splits_, &split);
  split.helpers_left.wait(lock, [&] { return split.helpers == 0; });
}

}  // namespace tensord
