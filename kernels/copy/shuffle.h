// Any rearrangement of bytes that repeats over a sequence of small items,
// compiled into vector shuffles. It splits and merges channels, reverses, takes
// steps, transposes small planes, and pads or joins short rows.

#ifndef TENSORD_KERNELS_COPY_SHUFFLE_H_
#define TENSORD_KERNELS_COPY_SHUFFLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/copy/shuffle_loop.h"

namespace tensord::copy {

// Where one byte of an item comes from.
struct Origin {
  static constexpr int kConstant = -1;

  int source;
  int64_t offset;  // In that source's item; for kConstant, the byte itself.
};

// How to write one item.
struct Recipe {
  struct Source {
    int64_t step;   // From one item to the next.
    int64_t bytes;  // From an item's start, which may be read even if unused.
  };
  // Contiguous in the destination.
  struct Run {
    int64_t offset;
    std::vector<Origin> bytes;
  };

  std::vector<Source> sources;
  std::vector<Run> runs;
  int64_t dst_step = 0;
};

// Writes nothing but the runs, and reads nothing before the first byte or after
// the last that the items offer. Immutable.
class Shuffle {
 public:
  // For runs of about `count` items, which write `total_bytes` in all. Returns
  // nothing if so many do not fill a vector, or if their bytes are too
  // scattered for shuffles to pay.
  static std::optional<Shuffle> Compile(const Recipe& recipe, int64_t count,
                                        int64_t total_bytes = 0);

  // The fewest items that Run() takes: at most the `count` compiled for. If it
  // is 1, the cursors' steps may differ from the recipe's.
  int64_t group() const { return program_.group; }

  // An estimate of the time for `count` items.
  double Cycles(int64_t count) const;

  int64_t table_bytes() const;

  void Run(const Cursor* sources, std::byte* dst, int64_t count) const {
    loop_.run(program_, sources, dst, count);
  }

 private:
  Shuffle(ShuffleLoop loop, ShuffleProgram program)
      : loop_(loop), program_(std::move(program)) {}

  ShuffleLoop loop_;
  ShuffleProgram program_;
};

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_SHUFFLE_H_
