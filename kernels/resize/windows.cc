#include "kernels/resize/windows.h"

#include <algorithm>

namespace tensord::resize {
namespace {

// The most lanes in a vector, in an element, and in a row.
constexpr int64_t kMaxLanes = 16;
constexpr int64_t kMaxElementLanes = 2;
constexpr int64_t kMaxRowLanes = kMaxTableBytes / 2;

// The first tap of each lane of an output row.
std::vector<int32_t> FirstTaps(const Layout& layout, const Windows& result) {
  std::vector<int32_t> sources;
  sources.reserve(result.out_length);
  for (const Footprint& column : layout.columns) {
    for (int64_t lane = 0; lane < result.pixel; ++lane) {
      sources.push_back(static_cast<int32_t>(column.first * result.pixel +
                                             lane - result.in_begin));
    }
  }
  return sources;
}

// Appends the window that serves the most outputs from `begin` on, and returns
// the first that it does not.
int32_t AddWindow(absl::Span<const int32_t> sources, int32_t begin, int lanes,
                  Windows& result) {
  int32_t low = sources[begin];
  int32_t high = low;
  int32_t end = begin + 1;
  for (; end < sources.size() && end - begin < lanes; ++end) {
    const int32_t next = sources[end];
    if (std::max(high, next) - std::min(low, next) >= lanes) break;
    low = std::min(low, next);
    high = std::max(high, next);
  }
  // Keep the load within the row, if the row is as long as a vector.
  low = std::clamp<int64_t>(result.in_length - lanes, 0, low);
  result.windows.push_back({low, begin});
  for (int32_t i = begin; i < begin + lanes; ++i) {
    result.shuffles.push_back(i < end ? sources[i] - low : 0);
  }
  return end;
}

std::optional<Windows> MakeWindows(const Layout& layout, int lanes,
                                   int element_lanes, int weights_per_lane) {
  Windows result = {.taps = layout.column_taps,
                    .pixel = layout.pixel * element_lanes,
                    .out_length = layout.out_row * element_lanes};
  int64_t first = layout.columns[0].first;
  int64_t last = first;
  for (const Footprint& column : layout.columns) {
    first = std::min(first, column.first);
    last = std::max(last, column.first + std::ssize(column.weights));
  }
  result.in_begin = first * result.pixel;
  result.in_length = (last - first) * result.pixel;
  if (std::max(result.in_length, result.out_length) > kMaxRowLanes) {
    return std::nullopt;
  }

  const std::vector<int32_t> sources = FirstTaps(layout, result);
  const int64_t window_bytes =
      sizeof(Windows::Window) + lanes * (1 + weights_per_lane * sizeof(float));
  for (int32_t done = 0; done < sources.size();) {
    done = AddWindow(sources, done, lanes, result);
    if (result.windows.size() * window_bytes > kMaxTableBytes) {
      return std::nullopt;
    }
  }
  return result;
}

}  // namespace

std::optional<Windows> MakePickWindows(const Layout& layout, int lanes,
                                       int element_lanes) {
  return MakeWindows(layout, lanes, element_lanes, 0);
}

std::optional<Windows> MakeBlendWindows(const Layout& layout, int lanes) {
  std::optional<Windows> result =
      MakeWindows(layout, lanes, 1, layout.column_taps);
  if (!result) return std::nullopt;
  const auto& windows = result->windows;
  result->weights.resize(windows.size() * result->taps * lanes);
  int64_t window = 0;
  int64_t out = 0;
  for (const Footprint& column : layout.columns) {
    for (int64_t channel = 0; channel < layout.pixel; ++channel, ++out) {
      if (window + 1 < windows.size() && windows[window + 1].out == out) {
        ++window;
      }
      int64_t at = window * result->taps * lanes + out - windows[window].out;
      for (const double weight : column.weights) {
        result->weights[at] = static_cast<float>(weight);
        at += lanes;
      }
    }
  }
  return result;
}

int64_t MaxWindowBytes(const AxisRoles& roles) {
  if (roles.columns == nullptr) return 0;
  const int64_t columns = roles.columns->out();
  const int64_t pixel = roles.pixel * kMaxElementLanes;
  // At worst each column has windows of its own. One of 4 lanes or more takes
  // up to 3 bytes for each, without the weights.
  const int64_t lanes = columns * (pixel + kMaxLanes);
  const int64_t table =
      SaturatingMul(lanes, 3 + roles.columns->MaxTaps() * sizeof(float));
  return std::min(table, kMaxTableBytes) +
         std::min(columns * pixel, kMaxRowLanes) * sizeof(int32_t);
}

}  // namespace tensord::resize
