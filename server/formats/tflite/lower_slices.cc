// The operators that take evenly spaced elements of each axis.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/formats/common/movement.h"
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

// Past the end of any axis, and if negated, before its start.
constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

Expr SliceBySize(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims begin,
                        context.Ints("begin", context.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Dims size,
                        context.Ints("size", context.input(2)));
  const Dims shape = context.type().shape;
  ABSL_RETURN_IF_ERROR(CheckLength("begin", begin.size(), shape.size()));
  ABSL_RETURN_IF_ERROR(CheckLength("size", size.size(), shape.size()));
  std::vector<AxisSlice> slices;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (begin[i] < 0 || begin[i] > shape[i] || size[i] < -1 ||
        size[i] > shape[i] - begin[i]) {
      return Invalid("begin ", ToString(begin), " and size ", ToString(size),
                     " do not lie within the shape ", ToString(shape));
    }
    slices.push_back(
        {i, begin[i], size[i] == -1 ? kUnbounded : begin[i] + size[i]});
  }
  return Slice(context, context.input(), slices);
}

// With the option `offset`, a slice's end is its distance from where it begins.
// That fixes the length of the result, so it cannot be cut short by the axis.
absl::StatusOr<AxisSlice> ResolveOffset(const AxisSlice& slice,
                                        int64_t length) {
  const int64_t sign = slice.step > 0 ? 1 : -1;
  if (slice.step == 0 || slice.end == 0 ||
      (slice.end > 0) != (slice.step > 0)) {
    return AxisSlice{slice.axis, 0, 0, slice.step};
  }
  const int64_t least = sign > 0 ? 0 : -1;
  const int64_t first =
      std::clamp(slice.begin < 0 ? slice.begin + length : slice.begin, least,
                 least + length);
  const int64_t to_last = (slice.end - sign) / slice.step * slice.step;
  if (to_last < -first || to_last >= length - first) {
    return Invalid("end: an offset of ", slice.end, " from ", first,
                   " leaves axis ", slice.axis, ", of length ", length);
  }
  const int64_t end = first + to_last + sign;
  return AxisSlice{slice.axis, first, end < 0 ? -kUnbounded : end, slice.step};
}

// NumPy's basic indexing. Bit i of each mask says what entry i of the index is:
// an ellipsis, a new axis, a single position, or a slice that lacks a bound.
Expr StridedSlice(const OpContext& context) {
  const auto& options = context.options<file::StridedSlice>();
  ABSL_ASSIGN_OR_RETURN(const Dims begin,
                        context.Ints("begin", context.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Dims end, context.Ints("end", context.input(2)));
  ABSL_ASSIGN_OR_RETURN(const Dims steps,
                        context.Ints("strides", context.input(3)));
  ABSL_RETURN_IF_ERROR(CheckLimit("begin", begin.size(), 2 * size_t{kMaxRank}));
  ABSL_RETURN_IF_ERROR(CheckLength("end", end.size(), begin.size()));
  ABSL_RETURN_IF_ERROR(CheckLength("strides", steps.size(), begin.size()));
  const int entries = std::ssize(begin);
  const uint32_t all = (1U << entries) - 1;
  const uint32_t ellipses = options.ellipsis_mask() & all;
  const uint32_t new_axes = options.new_axis_mask() & all & ~ellipses;
  const Dims shape = context.type().shape;
  const int spanned =
      std::ssize(shape) - std::popcount(all & ~ellipses & ~new_axes);
  if (spanned < 0 || std::popcount(ellipses) > 1) {
    return Invalid("the index has too many entries or ellipses for the shape ",
                   ToString(shape));
  }

  std::vector<AxisSlice> slices;
  Dims dropped;  // Axes of the input.
  Dims added;    // Axes of the output.
  for (int i = 0, axis = 0; i < entries; ++i) {
    const auto in = [i](uint32_t mask) { return (mask >> i & 1) != 0; };
    if (in(ellipses)) {
      axis += spanned;
      continue;
    }
    if (in(new_axes)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
      continue;
    }
    const int64_t length = shape[axis];
    AxisSlice slice{axis++, begin[i], end[i], steps[i]};
    if (in(options.begin_mask())) slice.begin = slice.step < 0 ? -1 : 0;
    if (in(options.shrink_axis_mask())) {
      if (slice.begin < -length || slice.begin >= length) {
        return Invalid("begin: ", slice.begin, " is out of range for length ",
                       length);
      }
      dropped.push_back(slice.axis);
      slice.end = slice.begin == -1 ? kUnbounded : slice.begin + 1;
      slice.step = 1;
    } else if (in(options.end_mask())) {
      slice.end = slice.step > 0 ? kUnbounded : -kUnbounded;
    } else if (options.offset()) {
      ABSL_ASSIGN_OR_RETURN(slice, ResolveOffset(slice, length));
    }
    slices.push_back(slice);
  }
  const Expr sliced = Slice(context, context.input(), slices);
  return Unsqueeze(context, Squeeze(context, sliced, dropped), added);
}

Expr Reverse(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims axes,
                        context.Ints("axis", context.input(1)));
  std::vector<AxisSlice> slices;
  for (const int64_t axis : axes) slices.push_back({axis, -1, -kUnbounded, -1});
  return Slice(context, context.input(), slices);
}

using enum file::Code;

constexpr OpRegistration kSliceTable[] = {
    {SLICE, {3}, SliceBySize},
    {STRIDED_SLICE, {4}, StridedSlice},
    {REVERSE_V2, {2}, Reverse},
};

}  // namespace

absl::Span<const OpRegistration> SliceOperators() { return kSliceTable; }

}  // namespace tensord::formats::tflite_format
