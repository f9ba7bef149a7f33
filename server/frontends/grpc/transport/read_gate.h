// Bounds the memory of messages that are on their way in.
//
// Once gRPC starts to read a message, nothing can pause it. So one that is
// larger than its stream's window first takes a turn, for its whole size.
//
// A sender that is slow while others wait loses its turn, though not its call.
// From then on only the bytes that have arrived count, in the backlog, and its
// call ends if that has no room for them. So a sender that is far away, but
// steady, keeps its turn until the backlog has room for all of its message.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "base/memory_budget.h"
#include "server/frontends/grpc/transport/inbox.h"

namespace tensord::rpc {

// The limit on one message while the budget is so large.
int64_t LargestMessage(int64_t budget, int64_t max_message_bytes);

// Thread-safe, with no clock of its own. Callbacks run under no lock.
class ReadGate {
 public:
  // How long a message may take to arrive while others wait.
  static constexpr auto kTurn = std::chrono::seconds(1);

  // A sender that brings this much in each kTurn is steady.
  static constexpr int64_t kSteadyBytes = 1 << 20;

  // Turns end if nothing has arrived in this long, slow senders hold little so
  // far, and the backlog has room. That happens to distant ones too, and on a
  // busy machine to fast ones, which must not let in more and more: so
  // otherwise it takes kLongSilence.
  static constexpr auto kSilence = std::chrono::milliseconds(10);
  static constexpr auto kLongSilence = std::chrono::milliseconds(200);

  // Once a reader has waited this long, newcomers are refused.
  static constexpr auto kCongested = std::chrono::milliseconds(200);

  static constexpr auto kLongestWait = std::chrono::seconds(2);

  // The backlog gets this much, or an eighth of the budget if that is less,
  // even if one message may take the whole budget.
  static constexpr int64_t kMinBacklog = 16 << 20;

  struct Reader {
    std::shared_ptr<Inbox> inbox;  // The turn is for its oldest message.
    int64_t bytes;
    bool patient;  // Never refused.
    std::function<void(bool admitted)> on_turn;
  };

  // Turns and the backlog together stay within `budget`, or within
  // `max_message_bytes` and kMinBacklog if that is more.
  ReadGate(int64_t budget, int64_t max_message_bytes);

  // Applies from the next turn on.
  void SetBudget(int64_t budget);

  MemoryBudget& backlog() { return backlog_; }

  // Calls `on_turn` once, now or later, unless the reader leaves first. Readers
  // are admitted in order, and one that is over the capacity goes alone. One
  // that has a turn gives it up, and is first in line.
  void Enter(Reader reader, Clock::time_point now);

  // Ends a turn or a wait, if `inbox` has one.
  void Leave(const Inbox& inbox, Clock::time_point now);

  // Counts a delivered message for as long as the result lives, as while it
  // waits for its plan. Readers that this holds up go on at the next Sweep().
  // The result may outlive the gate.
  std::shared_ptr<void> Keep(int64_t bytes);

  // Applies the time limits.
  void Sweep(Clock::time_point now);

  int64_t waiting() const;

 private:
  enum class Stage { kWaiting, kReading, kExpired };

  struct Entry {
    Reader reader;
    Clock::time_point since;  // When its wait, or its latest kTurn, began.
    Stage stage = Stage::kWaiting;
    int64_t received_before = 0;  // At `since`.
    int64_t received = 0;         // When last looked at.
    Clock::time_point last_progress;
  };
  using Entries = std::list<Entry>;

  // Runs callbacks on destruction. It is declared before the lock.
  struct Callbacks;

  bool Fits(int64_t bytes) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // How long nothing has arrived under any turn.
  Clock::duration Silence(Clock::time_point now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // What the backlog will have left when those that still send have finished.
  int64_t BacklogRoom(Clock::time_point now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ExpireTurns(Clock::time_point now, Callbacks& callbacks)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Erase(Entries::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Advance(Clock::time_point now, Callbacks& callbacks)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t max_message_bytes_;
  const std::shared_ptr<std::atomic<int64_t>> kept_bytes_ =
      std::make_shared<std::atomic<int64_t>>(0);
  MemoryBudget backlog_{0};
  mutable absl::Mutex mutex_;
  int64_t capacity_ ABSL_GUARDED_BY(mutex_) = 0;
  // Of the budget, for turns and kept messages.
  int64_t share_ ABSL_GUARDED_BY(mutex_) = 0;
  Entries reading_ ABSL_GUARDED_BY(mutex_);  // Both have the oldest first.
  Entries waiting_ ABSL_GUARDED_BY(mutex_);
  Entries expired_ ABSL_GUARDED_BY(mutex_);  // Being read into the backlog.
  absl::flat_hash_map<const Inbox*, Entries::iterator> index_
      ABSL_GUARDED_BY(mutex_);
  int64_t reading_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point last_progress_ ABSL_GUARDED_BY(mutex_);
  // A queue behind silent senders soon clears, so it is no congestion.
  bool last_turn_expired_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_
