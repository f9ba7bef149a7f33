#include "base/aligned_memory.h"

#include <sys/mman.h>

#include <new>

namespace tensord {

std::shared_ptr<std::byte[]> AllocateAligned(int64_t bytes) {
  // From here on, rounding up to pages wastes at most 3%.
  constexpr int64_t kSmallestMapped = 128 << 10;
  constexpr int64_t kHugePage = 2 << 20;
  static constexpr std::align_val_t kAlignment{64};

  if (bytes >= kSmallestMapped) {
    void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // It also fails when the process has too many mappings.
    if (pages != MAP_FAILED) {
      if (bytes >= kHugePage) madvise(pages, bytes, MADV_HUGEPAGE);
      return {static_cast<std::byte*>(pages),
              [bytes](std::byte* block) { munmap(block, bytes); }};
    }
  }
  return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
          [](std::byte* block) { operator delete(block, kAlignment); }};
}

}  // namespace tensord
