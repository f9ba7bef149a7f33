// The batching policy: a function of the queue and the time, with no threads
// and no clock of its own.

#ifndef TENSORD_SERVER_RUNTIME_SCHEDULER_BATCH_QUEUE_H_
#define TENSORD_SERVER_RUNTIME_SCHEDULER_BATCH_QUEUE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "server/runtime/scheduler/job.h"

namespace tensord {

struct BatchOptions {
  int max_size = 32;

  // Of the members together, which is about half a millisecond of work. A job
  // that costs more is a batch by itself.
  int64_t max_cost = 8 << 20;

  // A job of at most this cost may skip the queue while that is quiet. Handing
  // over a 0.6 MB transpose costs as much as running it.
  int64_t max_skipping_cost = 2 << 20;

  // How long a free worker waits for a fuller batch.
  Clock::duration max_delay = {};
};

// Jobs leave in the order of their arrival plus a handicap for their cost. So a
// small job overtakes a large one, but only for a bounded time: about as long
// as the large one will take to run, and up to 70 ms more.
//
// That holds among jobs of one priority. A more urgent one always goes first.
//
// A job that mostly fetches weights takes others of its model along, wherever
// they stand in the queue.
class BatchQueue {
 public:
  struct Decision {
    Jobs batch;
    Clock::time_point ask_again = Clock::time_point::max();  // If it is empty.
  };

  explicit BatchQueue(const BatchOptions& options) : options_(options) {}

  void Push(std::unique_ptr<Job> job, Clock::time_point now);

  // Notes that a job has arrived by itself, and says whether it should run on
  // the thread that brought it. Those that come close together are better
  // batched.
  bool MaySkip(int64_t cost, int free_workers, Clock::time_point now);

  // What one of `free_workers` should run now.
  Decision Pop(int free_workers, Clock::time_point now);

  // The job whose turn is next. The queue must not be empty.
  const Job& next() const { return *waiting_.begin()->second.job; }

  // Takes out the jobs that share `cancellation`.
  Jobs Remove(const Cancellation& cancellation);

  // Takes out the jobs whose deadlines have passed.
  Jobs RemoveExpired(Clock::time_point now);

  // From now on, nobody waits for a fuller batch.
  void StopDelaying() { options_.max_delay = {}; }

  int64_t size() const { return std::ssize(waiting_); }

 private:
  struct Waiting {
    std::unique_ptr<Job> job;
    Clock::time_point arrival;
  };

  using Turn = std::pair<uint64_t, Clock::time_point>;  // The priority first.

  Jobs RemoveIf(absl::FunctionRef<bool(const Job&)> leaves);

  BatchOptions options_;
  std::multimap<Turn, Waiting> waiting_;
  Clock::time_point last_arrival_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SCHEDULER_BATCH_QUEUE_H_
