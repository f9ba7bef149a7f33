// What a client has sent on one stream and the server has not yet consumed.
//
// gRPC holds the bytes. This knows where its messages start and how long they
// will be, and charges what has arrived to a budget, the backlog.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INBOX_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INBOX_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/container/inlined_vector.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "base/memory_budget.h"

namespace tensord::rpc {

// A stream's HTTP/2 window: this much may arrive before the server reads. It is
// also what each refusal wastes, which tests/soak/test_capacity.py feels.
inline constexpr int kStreamWindow = 64 << 10;

// The five bytes in front of each gRPC message.
struct MessagePrefix {
  static constexpr int kBytes = 5;

  uint32_t size;
  bool compressed;
};

// Thread-safe. The connection fills it, and the call empties it.
class Inbox {
 public:
  // What flow control lets in unasked may overdraw the backlog by this much, so
  // that slow uploads keep no new call out. It is a stream's window, and after
  // a large message up to 1 MiB that gRPC granted too much.
  static constexpr int64_t kOverdraft = 32 << 20;

  // This much is free for each stream, so that a health check always fits.
  static constexpr int64_t kFreeBytes = 1 << 10;

  struct State {
    std::optional<MessagePrefix> next;  // Of the oldest message.
    bool arrived;                       // All of that message is here.
    int64_t missing;                    // Bytes of it that are not.
    bool closed;                        // The client will send no more.
    int64_t received;                   // Bytes, since the stream began.
    int64_t excess;                     // Bytes that the backlog refused.
  };

  explicit Inbox(MemoryBudget& backlog) : backlog_(backlog) {}

  // Call it once, at most.
  void Subscribe(std::function<void()> on_change);

  // These return whether there is news for a subscriber: a next message, the
  // end of the stream, or an excess. The caller then owes it a Notify().
  [[nodiscard]] bool Append(absl::Span<const uint8_t> bytes);
  [[nodiscard]] bool Close();

  // A message with a turn at the ReadGate is counted there instead. If the
  // turn ends early, the message is charged again, and may use only
  // `overdraft` of kOverdraft.
  void BeginTurn();
  [[nodiscard]] bool EndTurn(int64_t overdraft = 0);

  // Calls the subscriber. The caller must hold no lock.
  void Notify() const;

  State state() const;

  // Forgets the oldest message, which has been consumed.
  void Pop();

 private:
  void FindPrefixes(absl::Span<const uint8_t> bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t next_end() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Charge() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  MemoryBudget& backlog_;
  mutable absl::Mutex mutex_;
  std::function<void()> on_change_ ABSL_GUARDED_BY(mutex_);
  absl::InlinedVector<MessagePrefix, 2> messages_ ABSL_GUARDED_BY(mutex_);
  std::array<uint8_t, MessagePrefix::kBytes> prefix_ ABSL_GUARDED_BY(mutex_);

  // Offsets in the stream: of the oldest message, of the first prefix that is
  // not in `messages_`, and of the end of what has arrived.
  int64_t consumed_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t prefix_start_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t received_ ABSL_GUARDED_BY(mutex_) = 0;

  // Of the oldest message.
  bool has_turn_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t overdraft_ ABSL_GUARDED_BY(mutex_) = kOverdraft;

  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  Reservation charged_ ABSL_GUARDED_BY(mutex_);
  int64_t excess_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INBOX_H_
