// How large the tables of a copy can be.

#ifndef TENSORD_KERNELS_COPY_TABLE_LIMIT_H_
#define TENSORD_KERNELS_COPY_TABLE_LIMIT_H_

#include <algorithm>
#include <cstdint>

namespace tensord::copy {

// Shuffle::Compile() gives up past this, which is far beyond the L1 cache.
inline constexpr int64_t kMaxShuffleTableBytes = 96 << 10;

// InferredTypes::table_bytes for a strided copy or a shuffle that writes
// `bytes`. Tables describe one block or one group, so they soon stop growing.
// Planning holds the best way so far beside one that is still being built.
constexpr int64_t MaxTableBytes(int64_t bytes) {
  constexpr int64_t kMost = 5 * kMaxShuffleTableBytes;
  constexpr int64_t kPerByte = 256;
  return std::min(bytes, kMost / kPerByte) * kPerByte;
}

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_TABLE_LIMIT_H_
