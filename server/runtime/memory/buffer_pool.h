// Reuses tensor memory, since faulting pages in costs more than most kernels.

#ifndef TENSORD_SERVER_RUNTIME_MEMORY_BUFFER_POOL_H_
#define TENSORD_SERVER_RUNTIME_MEMORY_BUFFER_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "base/std_mutex.h"

namespace tensord {

class BufferPool;
struct HeldBuffer;

struct ReturnToPool {
  BufferPool* pool = nullptr;  // Null for a small buffer, which malloc gave.
  int64_t capacity = 0;  // For a small buffer, the bytes skipped to align it.

  void operator()(std::byte* data) const;
};

// Aligned to 64 bytes. It starts out holding whatever it held last.
using Buffer = std::unique_ptr<std::byte[], ReturnToPool>;

// While little is in use, a buffer also serves sizes down to a quarter of its
// own. Otherwise inputs of many lengths would leave a spare for each.
//
// Thread-safe. Must outlive its buffers.
class BufferPool {
 public:
  // Spare buffers are kept only while they and those in use fit in `limit`.
  explicit BufferPool(int64_t limit) : limit_(limit) {}
  ~BufferPool();

  // Null if the system has no memory to give.
  Buffer Take(int64_t bytes);
  // One of the size of `reservation`, or UNAVAILABLE.
  absl::StatusOr<HeldBuffer> Take(Reservation reservation);

  // Gives the system back the buffers that have lain unused since the last
  // call.
  void Trim();

  void SetLimit(int64_t limit);

  int64_t spare_bytes() const;

 private:
  friend struct ReturnToPool;

  struct Spare {
    std::byte* data;
    int64_t capacity;
    bool stale = false;
  };

  using Spares = std::deque<Spare>;

  void Return(std::byte* data, int64_t capacity);
  Spares::iterator FindSpare(int64_t capacity)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unmap(const Spares::iterator& spare)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Releases the oldest spares while they are over a limit, or stale.
  void Evict(bool stale_too) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable StdMutex mutex_;
  int64_t limit_ ABSL_GUARDED_BY(mutex_);
  Spares spares_ ABSL_GUARDED_BY(mutex_);  // The oldest first.
  int64_t spare_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t taken_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_MEMORY_BUFFER_POOL_H_
