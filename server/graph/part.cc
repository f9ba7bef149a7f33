#include "server/graph/part.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/copy/concat.h"
#include "kernels/copy/view.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/pool/axis.h"
#include "kernels/resize/resize.h"
#include "kernels/softmax/softmax.h"
#include "server/graph/alias.h"
#include "server/graph/axes.h"

namespace tensord {
namespace {

// Each Cut() gets a part that holds the node's operation and all of its inputs.
// It narrows that to what `out` needs, or returns false.

bool Cut(const ElementwiseSpec&, const Box& out, Part& part) {
  for (Box& in : part.inputs) {
    for (int axis = 0; axis < in.rank(); ++axis) {
      if (in.whole[axis] > 1) {
        in.Follow(axis, out, axis + out.rank() - in.rank());
      }
    }
  }
  return true;
}

bool Cut(const TransposeSpec& spec, const Box& out, Part& part) {
  const Dims perm = Permutation(spec, out.rank());
  for (int axis = 0; axis < out.rank(); ++axis) {
    part.inputs[0].Follow(perm[axis], out, axis);
  }
  return true;
}

bool Cut(const ReduceSpec& spec, const Box& out, Part& part) {
  Box& in = part.inputs[0];
  const auto reduced = ReducedAxes(spec, in.rank());
  for (int axis = 0, kept = 0; axis < in.rank(); ++axis) {
    if (!reduced[axis]) in.Follow(axis, out, kept);
    kept += !reduced[axis] || spec.keep_dims;
  }
  return true;
}

bool Cut(const SoftmaxSpec& spec, const Box& out, Part& part) {
  part.inputs[0] = out;
  return !out.Cuts(*ResolveAxis("axis", spec.axis, out.rank()));
}

bool Cut(const ConcatSpec& spec, const Box& out, Part& part) {
  const int joined = *ResolveAxis("axis", spec.axis, out.rank());
  int64_t start = 0;
  for (Box& in : part.inputs) {
    for (int axis = 0; axis < out.rank(); ++axis) in.Follow(axis, out, axis);
    const int64_t length = in.whole[joined];
    in.Set(joined, std::clamp<int64_t>(out.begin[joined] - start, 0, length),
           std::clamp<int64_t>(out.end(joined) - start, 0, length));
    start += length;
  }
  return true;
}

bool Cut(const ViewSpec& spec, const Box& out, Part& part) {
  int64_t first = spec.offset, before = 0, after = 0;
  int64_t least_cut = INT64_MAX, most_whole = 0;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.whole[axis] == 1) continue;
    const int64_t stride = spec.strides[axis];
    first += out.begin[axis] * stride;
    (stride < 0 ? before : after) += (out.shape[axis] - 1) * std::abs(stride);
    if (!out.Cuts(axis)) {
      most_whole = std::max(most_whole, std::abs(stride));
    } else if (stride != 0) {
      least_cut = std::min(least_cut, std::abs(stride));
    }
  }
  Box& in = part.inputs[0];
  in = {{in.elements()}, {first - before}, {before + after + 1}};
  part.operation = ViewSpec{out.shape, spec.strides, before};
  // Otherwise each part would pass over all of the input.
  return least_cut >= most_whole;
}

// Narrows the `axes` of `box` to `count` consecutive elements of theirs from
// `first`, if those make a box.
bool SetRun(Box& box, pool::Range axes, int64_t first, int64_t count) {
  for (int64_t axis = axes.end - 1; axis >= axes.begin; --axis) {
    const int64_t length = box.whole[axis], at = first % length;
    if (at + count <= length) {
      box.Set(axis, at, at + std::exchange(count, 1));
    } else if (at == 0 && count % length == 0) {
      count /= length;
    } else {
      return false;
    }
    first /= length;
  }
  return true;
}

// The two shapes fall into groups of axes with equal products. Within each, the
// box must be one run.
bool Cut(const AliasSpec& spec, const Box& out, Part& part) {
  Box& in = part.inputs[0];
  pool::Range in_axes;
  for (int axis = 0; axis < out.rank();) {
    Box group;
    int64_t in_elements = 1;
    in_axes.begin = in_axes.end;
    do {
      group.whole.push_back(out.whole[axis]);
      group.begin.push_back(out.begin[axis]);
      group.shape.push_back(out.shape[axis++]);
      while (in_elements < Product(group.whole)) {
        in_elements *= in.whole[in_axes.end++];
      }
    } while (in_elements != Product(group.whole));
    if (!group.contiguous() ||
        !SetRun(in, in_axes, group.offset(), group.elements())) {
      return false;
    }
  }
  part.operation =
      AliasSpec{{spec.type.dtype, out.shape, spec.type.quantization}};
  return true;
}

bool Cut(const PadSpec& spec, const Box& out, Part& part) {
  Box& in = part.inputs[0];
  PadSpec pad = OnEveryAxis(spec, out.rank());
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (!out.Cuts(axis)) continue;
    int64_t &begin = pad.begin[axis], &end = pad.end[axis];
    if (pad.mode == PadMode::kWrap && (begin > 0 || end > 0)) return false;
    const int64_t length = in.whole[axis];
    if (begin <= -length) return false;
    const int64_t from = out.begin[axis] - begin, to = out.end(axis) - begin;
    in.Set(axis, std::clamp<int64_t>(from, 0, length),
           std::clamp<int64_t>(to, 0, length));
    begin = std::clamp<int64_t>(-from, 0, out.shape[axis]);
    end = out.shape[axis] - begin - in.shape[axis];
    // A border must find the elements that it repeats within the part.
    const int64_t needed = pad.mode == PadMode::kConstant ? 0
                           : pad.mode == PadMode::kEdge
                               ? 1
                               : std::max(begin, end) + 1;
    if (in.shape[axis] < needed) return false;
  }
  part.variant = pad.begin;
  part.operation = std::move(pad);
  return true;
}

bool Cut(const PoolSpec& spec, const Box& out, Part& part) {
  if (spec.kind == PoolKind::kArgMax) {
    return false;  // Counts from the start.
  }
  Box& in = part.inputs[0];
  const int first = spec.layout == PoolLayout::kChannelsFirst ? 2 : 1;
  const int count = out.rank() - 2;
  bool cuts_windows = false;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis >= first && axis < first + count) {
      cuts_windows |= out.Cuts(axis);
    } else {
      in.Follow(axis, out, axis);
    }
  }
  if (!cuts_windows) return true;
  if (spec.ceil_mode || !spec.output_size.empty()) return false;

  const pool::Axes axes =
      *pool::ResolveAxes(spec, DimsView(in.whole).subspan(first, count));
  PoolSpec cut = spec;
  cut.padding = PoolPadding::kExplicit;
  cut.window = cut.pads_begin = cut.pads_end = Dims(count);
  for (int i = 0; i < count; ++i) {
    const pool::Axis& windows = axes[i];
    const int axis = first + i;
    const int64_t from = windows.Start(out.begin[axis]);
    const int64_t to = windows.Start(out.end(axis) - 1) + windows.reach();
    if (out.Cuts(axis)) {
      // Neighbours both need the overlap, which may add a quarter at most.
      const int64_t overlap = windows.reach() - windows.stride;
      if (overlap > out.shape[axis] * windows.stride / 4) return false;
      in.Set(axis, std::max<int64_t>(from, 0), std::min(to, windows.length));
    }
    cut.window[i] = windows.window;
    cut.pads_begin[i] = std::max<int64_t>(-from, 0);
    cut.pads_end[i] = std::max<int64_t>(to - windows.length, 0);
  }
  part.variant = cut.pads_begin;
  part.operation = std::move(cut);
  return true;
}

// Reads all of each axis that changes. Every part has its own tables, which
// antialiasing would make as large as its output.
bool Cut(const ResizeSpec& spec, const Box& out, Part& part) {
  if (!spec.part_shape.empty() ||
      spec.coordinates == ResizeCoordinates::kCrop) {
    return false;
  }
  Box& in = part.inputs[0];
  ResizeSpec cut = spec;
  cut.part_begin = out.begin;
  cut.part_shape = out.shape;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (in.whole[axis] == out.whole[axis] &&
        (spec.scales.empty() || spec.scales[axis] == 1)) {
      in.Follow(axis, out, axis);
      cut.shape[axis] = out.shape[axis];
      cut.part_begin[axis] = 0;
    } else if (out.Cuts(axis) && spec.antialias) {
      return false;
    }
  }
  part.variant = cut.part_begin;
  part.operation = std::move(cut);
  return true;
}

template <typename... Specs>
bool CutOneOf(const Operation& operation, const Box& out, Part& part) {
  return ((operation.As<Specs>() && Cut(*operation.As<Specs>(), out, part)) ||
          ...);
}

}  // namespace

std::optional<Part> PartOf(const Graph& graph, const Node& node,
                           const Box& box) {
  Part part{node.operation};
  for (const Value input : node.inputs) {
    part.inputs.push_back(Box::All(graph.type(input).shape));
  }
  if (!CutOneOf<ElementwiseSpec, TransposeSpec, PadSpec, ReduceSpec, PoolSpec,
                AliasSpec, ResizeSpec, ViewSpec, ConcatSpec, SoftmaxSpec>(
          node.operation, box, part)) {
    return std::nullopt;
  }
  return part;
}

}  // namespace tensord
