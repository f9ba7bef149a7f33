#include "kernels/linear/patches.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tensord::linear {
namespace {

using conv::Slide;

constexpr int64_t kChunk = 32;
static_assert(kChunk <= kPatchSlack);

constexpr int64_t kMaxShortRun = 256;
constexpr int64_t kMaxRuns = 32;

// Pixels side by side on the last axis, and one line of their windows' taps.
struct Line {
  const std::byte* source;  // The line of the input, or null in the padding.
  int64_t first;
  int64_t count;
  std::byte* out;
};

struct Sizes {
  int64_t pixel;  // Of the input, in bytes.
  int64_t tap;
  int64_t patch;
};

void GatherLine(const Slide& axis, const Line& line, const Sizes& sizes,
                std::byte fill) {
  const int64_t step = axis.dilation * sizes.pixel;
  std::byte* out = line.out;
  for (int64_t x = line.first; x < line.first + line.count;
       ++x, out += sizes.patch) {
    const auto [begin, end] =
        line.source ? axis.TapsInside(x) : std::pair<int64_t, int64_t>();
    if (end - begin < axis.window)
      std::fill_n(out, axis.window * sizes.tap, fill);
    if (begin == end) continue;
    const std::byte* in = line.source + axis.Source(x, begin) * sizes.pixel;
    if (step == sizes.tap) {
      std::memcpy(out + begin * sizes.tap, in, (end - begin) * sizes.tap);
      continue;
    }
    for (int64_t tap = begin; tap < end; ++tap) {
      std::memcpy(out + tap * sizes.tap, in + (tap - begin) * step, sizes.tap);
    }
  }
}

// For runs too short for a call of memcpy(): a first layer's lines of taps, or
// the single taps of a narrow group. Copies whole chunks, so it reads and
// writes a little past each run, and takes a pixel's runs in order.
void GatherInside(absl::Span<const std::byte* const> sources, int64_t step,
                  int64_t run, int64_t count, int64_t patch, std::byte* out) {
  for (int64_t pixel = 0; pixel < count; ++pixel, out += patch) {
    std::byte* to = out;
    for (const std::byte* source : sources) {
      const std::byte* from = source + pixel * step;
      for (int64_t i = 0; i < run; i += kChunk)
        std::memcpy(to + i, from + i, kChunk);
      to += run;
    }
  }
}

}  // namespace

bool IsPointwise(const conv::Geometry& geometry) {
  return std::ranges::all_of(geometry.axes, [](const Slide& axis) {
    return axis.window == 1 && axis.stride == 1 && axis.outputs == axis.length;
  });
}

void GatherPatches(const conv::Geometry& geometry, const Tile& tile,
                   const std::byte* input, int width, std::byte fill,
                   std::byte* patches) {
  const auto& [deep, high, wide] = geometry.axes;
  const Sizes sizes = {geometry.channels * width,
                       geometry.channels / geometry.groups * width,
                       PatchBytes(geometry, width)};
  const int64_t lines = deep.window * high.window;
  // A line of taps is one run of bytes, unless there are groups or dilation.
  const int64_t step = wide.dilation * sizes.pixel;
  const int64_t runs = step == sizes.tap ? 1 : wide.window;
  const int64_t run = wide.window / runs * sizes.tap;
  // The pixels of a line for which even whole chunks lie in the input's line.
  const int64_t reach =
      tile.group * sizes.tap + (runs - 1) * step + RoundUp(run, kChunk);
  const int64_t first_inside = CeilDiv(wide.pad, wide.stride);
  const int64_t room = wide.length + wide.pad - CeilDiv(reach, sizes.pixel);
  const bool short_runs =
      run <= kMaxShortRun && lines * runs <= kMaxRuns && room >= 0;
  const int64_t end_inside = short_runs ? room / wide.stride + 1 : 0;
  input += tile.group * sizes.tap;
  for (int64_t row = tile.row, end = row + tile.rows; row < end;) {
    const int64_t image = row / geometry.output_pixels();
    const conv::Point at = geometry.Unravel(row, &Slide::outputs);
    const auto source = [&](int64_t index) -> const std::byte* {
      const int64_t plane = deep.Source(at[0], index / high.window);
      const int64_t level = high.Source(at[1], index % high.window);
      if (!deep.Holds(plane) || !high.Holds(level)) return nullptr;
      return input + ((image * deep.length + plane) * high.length + level) *
                         wide.length * sizes.pixel;
    };
    const int64_t x = at[2];
    int64_t count = std::min(wide.outputs - x, end - row);
    std::byte* out = patches + (row - tile.row) * sizes.patch;
    std::array<const std::byte*, kMaxRuns> sources;
    bool inside = first_inside <= x && x < end_inside;
    for (int64_t i = 0; inside && i < lines; ++i) {
      const std::byte* const line = source(i);
      inside = line != nullptr;
      for (int64_t tap = 0; inside && tap < runs; ++tap)
        sources[i * runs + tap] = line + wide.Source(x, tap) * sizes.pixel;
    }
    if (inside) {
      count = std::min(count, end_inside - x);
      GatherInside({sources.data(), static_cast<size_t>(lines * runs)},
                   wide.stride * sizes.pixel, run, count, sizes.patch, out);
    } else {
      if (short_runs && x < first_inside)
        count = std::min(count, first_inside - x);
      for (int64_t i = 0; i < lines; ++i) {
        GatherLine(wide, {source(i), x, count, out + i * runs * run}, sizes,
                   fill);
      }
    }
    row += count;
  }
}

}  // namespace tensord::linear
