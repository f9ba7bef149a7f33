// Bounds the memory of messages that are on their way in.
//
// gRPC tells a message's size only once it has all arrived, and by then it
// takes memory that no budget has granted. So large messages take turns to be
// read, and their size is guessed from what the same peer sent before.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <mutex>
#include <optional>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "server/runtime/scheduler/job.h"

namespace tensord::rpc {

// The recent message sizes of each peer, in a table that forgets. Thread-safe.
class PeerSizes {
 public:
  std::optional<int64_t> Guess(std::string_view peer) const;

  // The guess rises at once and falls slowly.
  void Learn(std::string_view peer, int64_t bytes);

 private:
  // The upper half of the peer's hash, then the size.
  std::array<std::atomic<uint64_t>, 4096> entries_ = {};
};

// Thread-safe, with no clock of its own. Callbacks run under no lock.
class ReadGate {
 public:
  // A sender this slow stops counting, so that it cannot keep others out.
  static constexpr auto kTurn = std::chrono::seconds(1);

  // And so do all senders, if nothing has arrived in this long.
  static constexpr auto kSilence = std::chrono::milliseconds(10);
  // The gate is congested once a reader has waited this long.
  static constexpr auto kCongested = std::chrono::milliseconds(200);

  static constexpr auto kLongestWait = std::chrono::seconds(2);

  enum class Patience {
    kNone,     // Refused on arrival at a congested gate, and as kSome.
    kSome,     // Refused after kLongestWait. For a message that may be small.
    kEndless,  // Never refused.
  };

  struct Reader {
    const void* id;
    int64_t bytes;
    Patience patience;
    std::function<void(bool admitted)> on_turn;
  };

  explicit ReadGate(int64_t capacity) : capacity_(capacity) {}

  // Calls `on_turn` once, now or later, unless the reader leaves first. Readers
  // are admitted in order. One that is over the capacity goes alone.
  void Enter(Reader reader, Clock::time_point now);

  // Ends a turn or a wait, if `id` has one.
  void Leave(const void* id, Clock::time_point now);

  // Applies the time limits. `heap_bytes` is the process's memory in use, whose
  // change is the only sign that a message is arriving.
  void Sweep(Clock::time_point now, int64_t heap_bytes);

  int64_t capacity() const { return capacity_; }
  int64_t waiting() const;

 private:
  struct Entry {
    Reader reader;
    Clock::time_point since;
    bool admitted = false;
  };
  using Entries = std::list<Entry>;

  void Erase(Entries::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Advance(std::unique_lock<std::mutex> lock, Clock::time_point now);

  const int64_t capacity_;
  mutable std::mutex mutex_;
  Entries reading_ ABSL_GUARDED_BY(mutex_);  // Both have the oldest first.
  Entries waiting_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const void*, Entries::iterator> index_
      ABSL_GUARDED_BY(mutex_);
  int64_t reading_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point last_progress_ ABSL_GUARDED_BY(mutex_);
  int64_t last_heap_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // The least since the gate was last empty.
  int64_t quietest_heap_bytes_ ABSL_GUARDED_BY(mutex_) =
      std::numeric_limits<int64_t>::max();
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_READ_GATE_H_
