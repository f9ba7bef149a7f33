#include "tests/kernels/limits/heap_meter.h"

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

thread_local int64_t held_bytes = 0;
thread_local int64_t peak_bytes = 0;

void* Take(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), bytes) != 0) {
    std::abort();
  }
  held_bytes += malloc_usable_size(block);
  peak_bytes = std::max(peak_bytes, held_bytes);
  return block;
}

void Give(void* block) {
  held_bytes -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace

// A sanitizer would supply any form that is missing here, and then object to
// the mixture.
void* operator new(size_t bytes) { return Take(bytes); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return Take(bytes);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Take(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { Give(block); }
void operator delete(void* block, size_t) noexcept { Give(block); }
void operator delete(void* block, std::align_val_t) noexcept { Give(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept {
  Give(block);
}

namespace tensord::test {

int64_t PeakHeapBytes(absl::FunctionRef<void()> body) {
  const int64_t before = peak_bytes = held_bytes;
  body();
  return peak_bytes - before;
}

}  // namespace tensord::test
