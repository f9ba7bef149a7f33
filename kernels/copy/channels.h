#ifndef TENSORD_KERNELS_COPY_CHANNELS_H_
#define TENSORD_KERNELS_COPY_CHANNELS_H_

// Vector loops that move 2 to 4 channels between pixels and planes.

#include <cstddef>
#include <cstdint>

namespace tensord::copy {

struct ChannelRoutines {
  // Copies `count` pixels, at least `lanes`. Planes are `stride` bytes apart.
  using Routine = void (*)(const std::byte* src, std::byte* dst, int64_t stride,
                           int64_t count);

  Routine split = nullptr;  // From pixels to planes.
  Routine merge = nullptr;
  int64_t lanes = 0;
};

// The best that this machine runs. They are null unless there are 2 to 4
// channels of 1, 2, 4 or 8 bytes.
ChannelRoutines SelectChannelRoutines(int64_t channels, int64_t cell);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_CHANNELS_H_
