// How loops walk through memory that is not in the cache.

#ifndef TENSORD_KERNELS_CORE_STREAMS_H_
#define TENSORD_KERNELS_CORE_STREAMS_H_

#include <cstdint>

namespace tensord {

// A hardware prefetcher runs only so far ahead of each stream of addresses, so
// one stream leaves the memory partly idle. This many, each in order and in
// pages of its own, take about a quarter less time than memcpy() or memchr().
// Several within one page take longer than one.
inline constexpr int kStreams = 4;

// In bytes. A shorter stream is over before it is followed.
inline constexpr int64_t kShortestStream = 8 << 10;

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_STREAMS_H_
