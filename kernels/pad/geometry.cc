#include "kernels/pad/geometry.h"

#include <utility>

namespace tensord::pad {
namespace {

// From this size on, a run of elements is better copied as a row than a cell.
constexpr int64_t kLongCell = 128;

// Takes off what no border can read, and returns how many positions that was at
// the front. Leaves `begin` no larger than the lengths.
int64_t Crop(PaddedAxis& axis, int64_t end) {
  const bool mirrors =
      axis.mode == PadMode::kReflect || axis.mode == PadMode::kSymmetric;
  if (mirrors && axis.input > 1 && (axis.begin > 0 || end > 0)) {
    axis.begin %= axis.period();
    return 0;
  }
  // EDGE repeats its last element even if that is cropped.
  if (mirrors) axis.mode = PadMode::kEdge;
  const int64_t kept = axis.mode == PadMode::kEdge ? 1 : 0;
  const int64_t front = -std::clamp<int64_t>(axis.begin, kept - axis.input, 0);
  axis.input -= front;
  axis.input += std::clamp<int64_t>(end, kept - axis.input, 0);
  axis.begin = std::clamp<int64_t>(axis.begin, 0, axis.output);
  return front;
}

// Whether `inner` lies in `outer` as if both were one array.
bool Continues(const PaddedAxis& outer, const PaddedAxis& inner) {
  return !inner.padded() && outer.src_stride == inner.input * inner.src_stride;
}

// Only borders that keep the order of elements can take in an inner axis.
bool CanMerge(const PaddedAxis& outer, const PaddedAxis& inner) {
  return Continues(outer, inner) &&
         (!outer.padded() || outer.mode == PadMode::kConstant ||
          outer.mode == PadMode::kWrap);
}

}  // namespace

int64_t PaddedAxis::period() const {
  switch (mode) {
    case PadMode::kReflect:
      return 2 * input - 2;
    case PadMode::kSymmetric:
      return 2 * input;
    case PadMode::kWrap:
      return input;
    default:
      return 0;
  }
}

Segment PaddedAxis::SegmentAt(int64_t position, int64_t limit) const {
  const int64_t most = limit - position;
  int64_t at = position - begin;
  if (at < 0 || at >= input) {
    const int64_t cycle = period();
    if (cycle == 0) {
      const int64_t edge = at < 0 ? 0 : input - 1;
      return {mode == PadMode::kEdge ? edge : Segment::kFill, 0,
              at < 0 ? std::min(-at, most) : most};
    }
    at %= cycle;
    if (at < 0) at += cycle;
    if (at >= input) {
      const int64_t left = cycle - at;
      return {mode == PadMode::kReflect ? left : left - 1, -1,
              std::min(left, most)};
    }
  }
  return {at, 1, std::min(input - at, most)};
}

Geometry Simplify(const Problem& problem) {
  const int width = problem.width;
  const PaddedAxis element = {.src_stride = width, .dst_stride = width};
  Geometry geometry = {{element}, 0, width, problem.fill};
  std::vector<PaddedAxis>& axes = geometry.axes;
  const Dims strides = DenseStrides(problem.input);
  for (size_t i = strides.size(); i-- > 0;) {
    PaddedAxis axis = {problem.mode,       problem.input[i],
                       problem.output[i],  problem.begin[i],
                       strides[i] * width, axes.back().bytes()};
    geometry.src_offset += Crop(axis, problem.end[i]) * axis.src_stride;
    if (axis.input == 0) {
      PaddedAxis fill = element;
      fill.input = 0;
      fill.output = Product(problem.output);
      return {{fill}, 0, width, problem.fill};
    }
    if (axis.output == 1 && !axis.padded()) continue;
    if (PaddedAxis& inner = axes.back(); CanMerge(axis, inner)) {
      inner.mode = axis.mode;
      inner.begin = axis.begin * inner.input;
      inner.output = axis.output * inner.input;
      inner.input *= axis.input;
    } else if (axes.size() == 1 && Continues(axis, inner) &&
               inner.bytes() < kLongCell) {
      inner = axis;
    } else {
      axes.push_back(axis);
    }
  }
  std::ranges::reverse(axes);
  return geometry;
}

}  // namespace tensord::pad
