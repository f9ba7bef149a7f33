// Turns the fields of a spec into checked axes.

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "kernels/pool/axis.h"

namespace tensord::pool {
namespace {

// Holds the product of any two fields.
using Wide = __int128_t;

absl::Status CheckList(std::string_view field, DimsView list, size_t axes,
                       int64_t least) {
  if (!list.empty() && list.size() != axes) {
    return Invalid(field, ": ", ToString(list),
                   " must be empty or have one entry for each spatial axis, of "
                   "which there are ",
                   axes);
  }
  for (const int64_t value : list) {
    if (value < least) {
      return Invalid(field, ": ", value, " must be at least ", least);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFields(const PoolSpec& spec, size_t axes) {
  ABSL_RETURN_IF_ERROR(CheckList("window", spec.window, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckList("strides", spec.strides, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckList("dilations", spec.dilations, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckList("pads_begin", spec.pads_begin, axes, 0));
  ABSL_RETURN_IF_ERROR(CheckList("pads_end", spec.pads_end, axes, 0));
  ABSL_RETURN_IF_ERROR(CheckList("output_size", spec.output_size, axes, 0));

  const bool implicit = spec.padding != PoolPadding::kExplicit;
  if (implicit && !(spec.pads_begin.empty() && spec.pads_end.empty())) {
    const bool begin = !spec.pads_begin.empty();
    return Invalid(begin ? "pads_begin: " : "pads_end: ",
                   ToString(begin ? spec.pads_begin : spec.pads_end),
                   " applies only to EXPLICIT padding");
  }
  const std::pair<std::string_view, bool> sliding_fields[] = {
      {"window", !spec.window.empty()},
      {"strides", !spec.strides.empty()},
      {"dilations", !spec.dilations.empty()},
      {"padding", implicit},
      {"pads_begin", !spec.pads_begin.empty()},
      {"pads_end", !spec.pads_end.empty()},
      {"ceil_mode", spec.ceil_mode},
      {"count_padding", spec.count_padding},
  };
  for (const auto& [field, is_set] : sliding_fields) {
    if (is_set && !spec.output_size.empty()) {
      return Invalid(field, ": cannot be set together with output_size ",
                     ToString(spec.output_size));
    }
  }
  return absl::OkStatus();
}

// The sum of floor((step * i + offset) / modulus) for i in [0, count), by
// Euclid's algorithm.
Wide FloorSum(Wide count, Wide step, Wide offset, Wide modulus) {
  Wide sum = 0;
  while (count > 0) {
    sum += count * (count - 1) / 2 * (step / modulus);
    sum += count * (offset / modulus);
    step %= modulus;
    const Wide top = step * count + offset % modulus;
    count = top / modulus;
    offset = top % modulus;
    std::swap(step, modulus);
  }
  return sum;
}

// Whether a window that starts in the padding steps over the whole input. Its
// first cell past the padding is its start modulo the dilation, and adding
// `dilation - length` to that carries exactly when it is `length` or more.
bool StepsOverInput(const WindowAxis& axis) {
  if (axis.dilation <= axis.length) return false;
  const int64_t count =
      std::min(axis.outputs, CeilDiv(axis.pad_begin, axis.stride));
  const int64_t first = RoundUp(axis.pad_begin, axis.dilation) - axis.pad_begin;
  return FloorSum(count, axis.stride, first + axis.dilation - axis.length,
                  axis.dilation) !=
         FloorSum(count, axis.stride, first, axis.dilation);
}

absl::Status EmptyWindow(std::string_view field, int64_t value, int index,
                         int64_t length) {
  return Invalid(field, ": ", value,
                 " leaves a window with no input element on spatial axis ",
                 index, ", of length ", length);
}

// The pads at the beginning and the end.
std::pair<Wide, Wide> Pads(const PoolSpec& spec, int index, int64_t length,
                           int64_t stride, Wide reach) {
  if (spec.padding == PoolPadding::kExplicit ||
      spec.padding == PoolPadding::kValid) {
    return {spec.pads_begin.empty() ? 0 : spec.pads_begin[index],
            spec.pads_end.empty() ? 0 : spec.pads_end[index]};
  }
  const Wide last_start = Wide{CeilDiv(length, stride) - 1} * stride;
  const Wide total = std::max<Wide>(last_start + reach - length, 0);
  const Wide odd = spec.padding == PoolPadding::kSameLower ? total % 2 : 0;
  return {total / 2 + odd, total - total / 2 - odd};
}

// The output's length, or a negative number. `room` is how far a window can
// slide, and `input_end` counts from the start of the padding.
Wide CountOutputs(Wide room, Wide input_end, int64_t stride, bool ceil_mode) {
  const Wide numerator = room + stride + (ceil_mode ? stride - 1 : 0);
  if (numerator < 0) return -1;
  const Wide outputs = numerator / stride;
  return outputs - (ceil_mode && (outputs - 1) * stride >= input_end);
}

absl::StatusOr<WindowAxis> SlidingAxis(const PoolSpec& spec, int index,
                                       int64_t length) {
  const int64_t window = spec.window.empty() ? length : spec.window[index];
  if (window == 0) {
    return Invalid("window: [] takes all of spatial axis ", index,
                   ", which holds no input element");
  }
  const int64_t stride = spec.strides.empty() ? 1 : spec.strides[index];
  const int64_t dilation =
      spec.dilations.empty() || window == 1 ? 1 : spec.dilations[index];
  const Wide reach = Wide{window - 1} * dilation + 1;
  const auto [begin, end] = Pads(spec, index, length, stride, reach);
  const Wide outputs =
      CountOutputs(begin + length + end - reach, begin + length, stride,
                   spec.ceil_mode && spec.padding == PoolPadding::kExplicit);
  if (outputs < 0) {
    return Invalid("window: ", window, " with dilation ", dilation,
                   " is too long for spatial axis ", index, ", of length ",
                   absl::int128(begin + length + end), " with its padding");
  }
  if (outputs == 0) return WindowAxis{.length = length, .outputs = 0};

  if (length == 0) return EmptyWindow("window", window, index, length);
  if (begin >= reach) return EmptyWindow("pads_begin", begin, index, length);
  if ((outputs - 1) * stride >= begin + length) {
    return EmptyWindow("pads_end", end, index, length);
  }
  if (reach > kMaxReach) {
    return absl::ResourceExhaustedError(
        absl::StrCat("window: ", window, " with dilation ", dilation,
                     " spans more than the limit of 2^60 cells"));
  }
  // A longer stride or end pad than these would change nothing.
  const WindowAxis axis = {
      .length = length,
      .outputs = static_cast<int64_t>(outputs),
      .window = window,
      .stride = static_cast<int64_t>(outputs == 1 ? begin + length : stride),
      .dilation = dilation,
      .pad_begin = static_cast<int64_t>(begin),
      .pad_end = static_cast<int64_t>(std::min(end, reach - 1)),
      .count_padding = spec.count_padding,
  };
  if (StepsOverInput(axis)) {
    return EmptyWindow("dilations", dilation, index, length);
  }
  return axis;
}

absl::StatusOr<WindowAxis> AdaptiveAxis(int64_t outputs, int index,
                                        int64_t length) {
  if (outputs == 0) return WindowAxis{.length = length, .outputs = 0};
  if (length == 0) return EmptyWindow("output_size", outputs, index, length);
  // Windows start at multiples of gcd / outputs of a cell, and the one that
  // starts latest in its cell is the longest.
  const int64_t step = std::gcd(length, outputs);
  return WindowAxis{.length = length,
                    .outputs = outputs,
                    .window = 1 + CeilDiv(length - step, outputs),
                    .stride = CeilDiv(length, outputs),
                    .adaptive = length % outputs != 0,
                    .pace = {length, outputs}};
}

}  // namespace

absl::StatusOr<WindowAxes> ResolveAxes(const PoolSpec& spec, DimsView lengths) {
  ABSL_RETURN_IF_ERROR(CheckFields(spec, lengths.size()));
  WindowAxes axes;
  for (int i = 0; i < std::ssize(lengths); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const WindowAxis axis,
        spec.output_size.empty()
            ? SlidingAxis(spec, i, lengths[i])
            : AdaptiveAxis(spec.output_size[i], i, lengths[i]));
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace tensord::pool
