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

std::vector<Footprint> SampleAll(const SamplingAxis& axis) {
  std::vector<Footprint> footprints;
  footprints.reserve(axis.out());
  for (int64_t x = 0; x < axis.out(); ++x) footprints.push_back(axis.Sample(x));
  return footprints;
}

// The Kronecker product: the filter of `outer` and the next axis, taken as one.
RowFilter Merge(const RowFilter& outer, const SamplingAxis& axis) {
  const std::vector<Footprint> footprints = SampleAll(axis);
  RowFilter merged = {outer.in * axis.in(), outer.out * axis.out(), 1, {0}, {}};
  merged.starts.reserve(merged.out + 1);
  merged.taps.reserve(outer.taps.size() * axis.out() * axis.MaxTaps());
  for (int64_t y = 0; y < outer.out; ++y) {
    for (const Footprint& footprint : footprints) {
      for (int i = outer.starts[y]; i < outer.starts[y + 1]; ++i) {
        const RowFilter::Tap tap = outer.taps[i];
        auto row = static_cast<int32_t>(tap.row * axis.in() + footprint.first);
        for (const double weight : footprint.weights) {
          if (weight != 0) {
            merged.taps.push_back(
                {row, static_cast<float>(tap.weight * weight)});
          }
          ++row;
        }
      }
      merged.max_taps = std::max(
          merged.max_taps, std::ssize(merged.taps) - merged.starts.back());
      merged.starts.push_back(static_cast<int32_t>(merged.taps.size()));
    }
  }
  return merged;
}

// Nothing if the table of taps, or an index in it, would be too large.
std::optional<int64_t> TapBytes(absl::Span<const SamplingAxis> row_axes) {
  int64_t bytes = sizeof(RowFilter::Tap);
  int64_t rows = 1;
  for (const SamplingAxis& axis : row_axes) {
    bytes = SaturatingMul(bytes, SaturatingMul(axis.out(), axis.MaxTaps()));
    rows *= axis.in();
  }
  if (bytes > kMaxTableBytes || rows > kMaxIndex) return std::nullopt;
  return bytes;
}

}  // namespace

AxisRoles AssignRoles(absl::Span<const SamplingAxis> axes) {
  AxisRoles roles;
  for (; !axes.empty() && axes.back().unchanged(); axes.remove_suffix(1)) {
    roles.pixel *= axes.back().in();
  }
  for (; !axes.empty() && axes.front().unchanged(); axes.remove_prefix(1)) {
    roles.batch *= axes.front().in();
  }
  if (!axes.empty() &&
      roles.pixel < (axes.size() == 1 ? kLongPixel : kLongPixelOfImage)) {
    roles.columns = &axes.back();
    axes.remove_suffix(1);
  }
  roles.rows = axes;
  return roles;
}

std::optional<Layout> MakeLayout(const AxisRoles& roles) {
  if (!TapBytes(roles.rows)) return std::nullopt;
  Layout layout = {.batch = roles.batch,
                   .pixel = roles.pixel,
                   .in_row = roles.pixel,
                   .out_row = roles.pixel};
  if (roles.columns != nullptr) {
    layout.in_row *= roles.columns->in();
    layout.out_row *= roles.columns->out();
    layout.columns = SampleAll(*roles.columns);
    for (const Footprint& column : layout.columns) {
      layout.column_taps =
          std::max(layout.column_taps, std::ssize(column.weights));
    }
  }
  for (const SamplingAxis& axis : roles.rows)
    layout.rows = Merge(layout.rows, axis);
  return layout;
}

int64_t MaxLayoutBytes(const AxisRoles& roles) {
  const std::optional<int64_t> taps = TapBytes(roles.rows);
  if (!taps) return 0;
  // The starts take less than the taps, and the kernel copies both.
  int64_t bytes = 4 * *taps;
  for (const SamplingAxis& axis : roles.rows) bytes += axis.FootprintBytes();
  if (roles.columns != nullptr) bytes += roles.columns->FootprintBytes();
  return bytes;
}

}  // namespace tensord::resize
