// Memory that is held for long, or used once.

#ifndef TENSORD_BASE_ALIGNED_MEMORY_H_
#define TENSORD_BASE_ALIGNED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tensord {

// Aligned to 64 bytes, and not initialized. A large block has pages of its own,
// which go back to the system with it; malloc would keep them.
std::shared_ptr<std::byte[]> AllocateAligned(int64_t bytes);

}  // namespace tensord

#endif  // TENSORD_BASE_ALIGNED_MEMORY_H_
