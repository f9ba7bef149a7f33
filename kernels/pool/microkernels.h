// The microkernels, or vector loops, that a pool is made of, and the tables
// that steer them. Sizes and positions are in elements.

#ifndef TENSORD_KERNELS_POOL_MICROKERNELS_H_
#define TENSORD_KERNELS_POOL_MICROKERNELS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/dtype.h"
#include "kernels/core/stop_check.h"

namespace tensord::pool {

// Sums add up this many taps before they add the subtotals, which keeps the
// rounding error small and memory read in a few streams.
inline constexpr int64_t kTapsPerBlock = 16;

// How far past the last element that it needs a loop may load, if allowed.
inline constexpr int64_t kSlackBytes = 128;

// What a loop needs to convert elements as it loads them.
struct Encoding {
  double power = 1;

  // Taken off each integer and put back after the sum, so that padding adds 0.
  int32_t bias = 0;

  DType dtype = DType::kFloat32;
};

// `count` windows, `step` apart, each of which makes the next `length` outputs
// from `taps` stretches of the input.
struct WindowRun {
  int64_t from = 0;
  int64_t taps = 1;
  int64_t count = 1;
  int64_t step = 0;
  int64_t length = 0;
};

// A loop may load anything below `in_size`. It writes its results densely and
// in ascending order, and may spoil what lies ahead of them, up to `out_size`.
struct Planes {
  const std::byte* in;
  int64_t in_size;
  int64_t first;  // Where the first plane starts in `in`.
  int64_t pitch;
  int64_t count;
  std::byte* out;
  int64_t out_size;
  StopCheck* stop;  // A loop may return once this says so.

  // Those of the PassTables, or a part of them.
  absl::Span<const WindowRun> rows;
  absl::Span<const WindowRun> runs;
};

// For each lane, which of the lanes of two vectors it takes. The very last of
// those stands for a missing tap.
struct alignas(64) LaneIndices {
  std::byte lanes[64];
};

// Makes the outputs at `to` from the vectors at `from`, with one LaneIndices
// for each tap.
struct WindowShuffle {
  int64_t from;
  int32_t to;
  int32_t first_indices;
};

// Windows over a line of `cells` cells, which cuts short those at its ends.
struct SlidingWindow {
  int64_t cell_length;
  int64_t cells;
  int64_t start;  // Of the first window.
  int64_t window;
  int64_t stride;
  int64_t outputs;
};

// What a loop does with each plane. Each window of `rows` makes one line, in
// the way that one of `runs`, `shuffles` and `slide` describes.
struct PassTables {
  std::vector<WindowRun> rows;
  int64_t row_step = 0;  // Between the taps of `rows`.
  int64_t tap_step = 0;  // Between the taps along a line.
  int64_t out_line = 0;
  int64_t line_work = 0;  // In taps. 0 for the loops that poll Planes::stop.
  Encoding encoding;

  std::vector<WindowRun> runs;

  std::vector<WindowShuffle> shuffles;
  std::vector<LaneIndices> indices;
  int64_t taps_per_shuffle = 0;
  // If several, a plane is one line, and they follow each other.
  int64_t lines_per_shuffle = 1;
  bool loads_two_vectors = false;

  SlidingWindow slide = {};
};

using Loop = void (*)(const Planes&, const PassTables&);

// The loops that compute each window from its own taps, as a direct convolution
// does. They can convert elements as they load them, and pool two axes at once.
struct DirectLoops {
  // Takes any runs, but wastes lanes on those shorter than a vector.
  Loop runs = nullptr;

  // For short windows of short cells. May be null.
  Loop shuffles = nullptr;

  // A slide over cells of one element, with a stride of 2 and a window of 2 or
  // 3 that has its last two taps at or after the start. May be null.
  Loop halves = nullptr;
  double load_cycles = 1;  // For each vector.
};

// The loops for one type and one way to combine.
struct Microkernels {
  int64_t width;          // Of an element, in bytes.
  int64_t lanes;          // In a vector.
  double permute_cycles;  // For each LaneIndices.

  DirectLoops direct;

  // The rest are for long windows, and take each plane as one line.

  // Runs of adjacent taps, each at most half a vector in length.
  Loop across;

  // A slide over cells of at least a vector, in a time that the window does not
  // change: the method of van Herk, Gil and Werman.
  Loop scan;

  // A slide as if its stride were 1, by recursive doubling, in time logarithmic
  // in the window. Lines come out as long as the padded input, and `out` needs
  // room for twice that and twice kSlackBytes.
  Loop doubling;
};

// Takes UINT8, INT8, INT16, INT32, INT64 and FLOAT32. NaN propagates.
Microkernels MaxMicrokernels(DType dtype);

// Takes INT16, FLOAT32 and FLOAT64.
Microkernels SumMicrokernels(DType dtype);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_MICROKERNELS_H_
