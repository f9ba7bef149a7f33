#include "kernels/resize/layout.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tensord::resize {
namespace {

// Pixels of this many elements serve as rows. Where that merges two filters
// into one, the table grows with the image's area, so they must be longer.
constexpr int64_t kLongPixel = 16;
constexpr int64_t kLongPixelOfImage = 64;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max() / 2;

std::vector<Footprint> SampleAll(const Axis& axis) {
  std::vector<Footprint> footprints;
  footprints.reserve(axis.out());
  for (int64_t x = 0; x < axis.out(); ++x) footprints.push_back(axis.Sample(x));
  return footprints;
}

// The Kronecker product: the filter of `outer` and the next axis, taken as one.
RowFilter Merge(const RowFilter& outer, const Axis& axis) {
  const std::vector<Footprint> footprints = SampleAll(axis);
  RowFilter merged = {outer.in * axis.in(), outer.out * axis.out(), 1, {0}, {}};
  for (int64_t y = 0; y < outer.out; ++y) {
    for (const Footprint& footprint : footprints) {
      for (int i = outer.starts[y]; i < outer.starts[y + 1]; ++i) {
        const RowFilter::Tap tap = outer.taps[i];
        auto row = static_cast<int32_t>(tap.row * axis.in() + footprint.first);
        for (const double weight : footprint.weights) {
          merged.taps.push_back(
              {row++, static_cast<float>(tap.weight * weight)});
        }
      }
      merged.max_taps = std::max(
          merged.max_taps, std::ssize(merged.taps) - merged.starts.back());
      merged.starts.push_back(static_cast<int32_t>(merged.taps.size()));
    }
  }
  return merged;
}

bool FitsTable(absl::Span<const Axis> row_axes) {
  int64_t bytes = sizeof(RowFilter::Tap);
  int64_t rows = 1;
  for (const Axis& axis : row_axes) {
    bytes = SaturatingMul(bytes, SaturatingMul(axis.out(), axis.MaxTaps()));
    rows *= axis.in();
  }
  return bytes <= kMaxTableBytes && rows <= kMaxIndex;
}

}  // namespace

std::optional<Layout> MakeLayout(absl::Span<const Axis> axes) {
  Layout layout;
  for (; !axes.empty() && axes.back().unchanged(); axes.remove_suffix(1)) {
    layout.pixel *= axes.back().in();
  }
  for (; !axes.empty() && axes.front().unchanged(); axes.remove_prefix(1)) {
    layout.batch *= axes.front().in();
  }
  layout.in_row = layout.out_row = layout.pixel;
  if (!axes.empty() &&
      layout.pixel < (axes.size() == 1 ? kLongPixel : kLongPixelOfImage)) {
    layout.in_row *= axes.back().in();
    layout.out_row *= axes.back().out();
    layout.columns = SampleAll(axes.back());
    for (const Footprint& column : layout.columns) {
      layout.column_taps =
          std::max(layout.column_taps, std::ssize(column.weights));
    }
    axes.remove_suffix(1);
  }
  if (!FitsTable(axes)) return std::nullopt;
  for (const Axis& axis : axes) layout.rows = Merge(layout.rows, axis);
  return layout;
}

}  // namespace tensord::resize
