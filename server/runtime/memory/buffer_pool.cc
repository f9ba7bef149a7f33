#include "server/runtime/memory/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/shape.h"
#include "server/runtime/memory/held_buffer.h"

namespace tensord {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = 2 << 20;

// malloc reuses smaller blocks well enough by itself.
constexpr int64_t kSmallestPooled = 128 << 10;

// Keeps the search for a spare short.
constexpr size_t kMaxSpares = 256;

// A buffer serves no size that is over this many times smaller.
constexpr int64_t kMaxOversize = 4;

// Eight sizes for each doubling, so at most an eighth is wasted.
int64_t Capacity(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8);
  return RoundUp(std::max<int64_t>(bytes, 1), std::max(step, kAlignment));
}

std::byte* Map(int64_t capacity) {
  void* const data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  if (capacity >= kHugePage) madvise(data, capacity, MADV_HUGEPAGE);
  return static_cast<std::byte*>(data);
}

}  // namespace

void ReturnToPool::operator()(std::byte* data) const {
  if (pool == nullptr) {
    std::free(data - capacity);
  } else {
    pool->Return(data, capacity);
  }
}

BufferPool::~BufferPool() {
  for (const Spare& spare : spares_) munmap(spare.data, spare.capacity);
}

Buffer BufferPool::Take(int64_t bytes) {
  if (bytes < kSmallestPooled) {
    // aligned_alloc misses malloc's per-thread cache.
    auto* const block =
        static_cast<std::byte*>(std::malloc(bytes + kAlignment));
    if (block == nullptr) return nullptr;
    const int64_t skipped = -reinterpret_cast<uintptr_t>(block) % kAlignment;
    return Buffer(block + skipped, {nullptr, skipped});
  }
  const int64_t capacity = Capacity(bytes);
  StdLock lock(mutex_);
  if (const auto spare = FindSpare(capacity); spare != spares_.end()) {
    Buffer buffer(spare->data, {this, spare->capacity});
    taken_bytes_ += spare->capacity;
    spare_bytes_ -= spare->capacity;
    spares_.erase(spare);
    return buffer;
  }
  const bool light = taken_bytes_ + capacity <= limit_ / 8;
  taken_bytes_ += capacity;
  const auto outgrown = std::ranges::find_if(spares_, [&](const Spare& spare) {
    return light && spare.capacity < capacity &&
           capacity <= kMaxOversize * spare.capacity;
  });
  if (outgrown != spares_.end()) Unmap(outgrown);
  Evict(/*stale_too=*/false);
  lock.unlock();
  Buffer buffer(Map(capacity), {this, capacity});
  if (buffer == nullptr) {
    lock.lock();
    taken_bytes_ -= capacity;
  }
  return buffer;
}

absl::StatusOr<HeldBuffer> BufferPool::Take(Reservation reservation) {
  Buffer buffer = Take(reservation.bytes());
  if (buffer == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("memory: the system would not give ", reservation.bytes(),
                     " bytes; try again"));
  }
  return HeldBuffer{std::move(reservation), std::move(buffer)};
}

void BufferPool::Trim() {
  StdLock lock(mutex_);
  Evict(/*stale_too=*/true);
  for (Spare& spare : spares_) spare.stale = true;
}

void BufferPool::SetLimit(int64_t limit) {
  const StdLock lock(mutex_);
  limit_ = limit;
  Evict(/*stale_too=*/false);
}

int64_t BufferPool::spare_bytes() const {
  const StdLock lock(mutex_);
  return spare_bytes_;
}

void BufferPool::Return(std::byte* data, int64_t capacity) {
  StdLock lock(mutex_);
  taken_bytes_ -= capacity;
  spare_bytes_ += capacity;
  spares_.push_back({data, capacity});
  Evict(/*stale_too=*/false);
}

// The smallest that will do. Of those, the newest is the likeliest to be in a
// cache still.
BufferPool::Spares::iterator BufferPool::FindSpare(int64_t capacity) {
  // Nobody has reserved the excess, so all of it stays within an eighth.
  int64_t most =
      std::clamp(limit_ / 8 - taken_bytes_, capacity, kMaxOversize * capacity);
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if (spare->capacity < capacity || spare->capacity > most) continue;
    best = spare;
    most = spare->capacity;
  }
  return best;
}

void BufferPool::Unmap(const Spares::iterator& spare) {
  const Spare unused = *spare;
  spares_.erase(spare);
  spare_bytes_ -= unused.capacity;
  mutex_.unlock();  // Unmapping a large buffer takes milliseconds.
  munmap(unused.data, unused.capacity);
  mutex_.lock();
}

void BufferPool::Evict(bool stale_too) {
  while (!spares_.empty() &&
         (spare_bytes_ + taken_bytes_ > limit_ || spares_.size() > kMaxSpares ||
          (stale_too && spares_.front().stale))) {
    Unmap(spares_.begin());
  }
}

}  // namespace tensord
