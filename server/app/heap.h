// Tunes glibc's allocator, which holds gRPC's read buffers.

#ifndef TENSORD_SERVER_APP_HEAP_H_
#define TENSORD_SERVER_APP_HEAP_H_

#include "server/runtime/memory/buffer_pool.h"
#include "server/runtime/scheduler/job.h"

namespace tensord {

// Makes malloc keep freed pages, since faulting them in again would double the
// cost of a large request. Call it before any thread starts.
void KeepHeapPages(int threads);

// Gives them back now, as after loading a model.
void ReturnFreePages();

// Gives kept memory back to the system once it is no longer being reused.
class Trimmer {
 public:
  explicit Trimmer(BufferPool& buffers) : buffers_(buffers) {}

  // `activity` is any count that rises while the server works.
  void Tick(Clock::time_point now, int64_t activity);

 private:
  BufferPool& buffers_;
  Clock::time_point last_look_;
  Clock::time_point last_trim_;
  int64_t activity_at_look_ = -1;
  int64_t activity_at_trim_ = -1;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_HEAP_H_
