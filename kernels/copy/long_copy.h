// A memcpy() that can be stopped.

#ifndef TENSORD_KERNELS_COPY_LONG_COPY_H_
#define TENSORD_KERNELS_COPY_LONG_COPY_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/core/stop_check.h"

namespace tensord::copy {

inline void CopyUnlessStopped(const std::byte* src, int64_t bytes,
                              std::byte* dst, StopCheck& stop) {
  stop.ForEachRange(bytes, 1, [&](int64_t begin, int64_t end) {
    std::memcpy(dst + begin, src + begin, end - begin);
  });
}

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_LONG_COPY_H_
