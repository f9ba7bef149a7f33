// The vector loop behind Shuffle, and the program that it follows.

#ifndef TENSORD_KERNELS_COPY_SHUFFLE_LOOP_H_
#define TENSORD_KERNELS_COPY_SHUFFLE_LOOP_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensord::copy {

// Where an item's source is, and how far on the next item's is.
struct Cursor {
  const std::byte* src;
  int64_t step;
};

// Writes one group of items. Each vector of the destination starts as a
// constant and takes bytes from some windows on the sources.
struct ShuffleProgram {
  static constexpr uint8_t kSkip = 0x80;

  struct alignas(64) Table {
    uint8_t bytes[64];
  };
  struct Vector {
    int64_t offset;
    int64_t windows;
  };
  struct Window {
    int64_t source;
    int64_t offset;
  };

  std::vector<Vector> vectors;
  std::vector<Window> windows;  // Those of each vector in turn.

  // For each vector its constant, then for each of its windows the place in it
  // of each byte, or kSkip.
  std::vector<Table> tables;

  int64_t group = 1;     // Items.
  int64_t dst_step = 0;  // For one item.
  // Of the first source, to fetch ahead for each vector. If 0, nothing is.
  int64_t fetch_bytes = 0;
};

struct ShuffleLoop {
  int64_t vector_bytes;
  int64_t window_bytes;

  // `count` is at least a group. The last group may overlap the one before.
  void (*run)(const ShuffleProgram& program, const Cursor* sources,
              std::byte* dst, int64_t count);
};

// The best that this machine runs.
ShuffleLoop SelectShuffleLoop();

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_SHUFFLE_LOOP_H_
