#include "kernels/linear/patches.h"

#include <algorithm>
#include <cstring>

namespace tensord::linear {
namespace {

using conv::Slide;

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
  input += tile.group * sizes.tap;
  for (int64_t row = tile.row, end = row + tile.rows; row < end;) {
    const int64_t image = row / geometry.output_pixels();
    const auto [z, y, x] = geometry.Unravel(row, &Slide::outputs);
    Line line = {nullptr, x, std::min(wide.outputs - x, end - row),
                 patches + (row - tile.row) * sizes.patch};
    for (int64_t i = 0; i < deep.window; ++i) {
      for (int64_t j = 0; j < high.window; ++j) {
        const int64_t plane = deep.Source(z, i), level = high.Source(y, j);
        line.source =
            deep.Holds(plane) && high.Holds(level)
                ? input +
                      ((image * deep.length + plane) * high.length + level) *
                          wide.length * sizes.pixel
                : nullptr;
        GatherLine(wide, line, sizes, fill);
        line.out += wide.window * sizes.tap;
      }
    }
    row += line.count;
  }
}

}  // namespace tensord::linear
