// The operators that shape, move or generate elements.

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/tflite/call.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

// Past either end of any axis.
constexpr int64_t kFar = std::numeric_limits<int64_t>::max();

Expr Shape(const Call& call) {
  return call.Cast(call.builder().AddConstant(Constant::Of(call.type().shape)),
                   call.output().dtype);
}

Expr Rank(const Call& call) {
  return call.Literal(int64_t{call.type().rank()}, call.output().dtype);
}

Expr Reshape(const Call& call) {
  Dims shape;
  if (call.Has(1) && call.type(1).rank() == 1) {
    ABSL_ASSIGN_OR_RETURN(shape, call.Ints("shape", call.input(1)));
  } else {
    ABSL_ASSIGN_OR_RETURN(
        shape, ReadList("new_shape", call.options<file::Reshape>().new_shape(),
                        kMaxRank));
    if (shape == Dims{0}) {
      shape.clear();  // How old writers say "a scalar".
    }
  }
  return ReshapeInferring(call, call.input(), std::move(shape));
}

Expr SqueezeAxes(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(
      const Dims axes,
      ReadList("squeeze_dims", call.options<file::Squeeze>().axes(), kMaxRank));
  return axes.empty() ? SqueezeAll(call, call.input())
                      : Squeeze(call, call.input(), axes);
}

// Of an operator that takes a tensor and a list.
Expr ByList(const Call& call,
            Expr (*lower)(const Emitter&, const Expr&, DimsView)) {
  ABSL_ASSIGN_OR_RETURN(const Dims list, call.Ints("input 1", call.input(1)));
  return lower(call, call.input(), list);
}

Expr Fill(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Dims shape, call.Ints("dims", call.input()));
  return Expand(call, call.Reshape(call.input(1), {}), shape);
}

Expr ZerosLike(const Call& call) {
  const TensorType type = call.type();
  return Expand(call, call.Literal(0.0, type.dtype), type.shape);
}

Expr MakeRange(const Call& call) {
  return Range(call, call.input(), call.input(1), call.input(2));
}

// Input `index` in the output's quantization.
Expr Rescaled(const Call& call, int index) {
  const bool same = call.type(index).quantization == call.output().quantization;
  return call.Conform(same ? call.input(index) : call.Real(index));
}

Expr Join(const Call& call, int64_t axis, bool on_new_axis) {
  Values parts;
  for (int i = 0; i < std::ssize(call.inputs()); ++i) {
    const Expr part = Rescaled(call, i);
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(),
                          on_new_axis ? Unsqueeze(call, part, {axis}) : part);
  }
  return call.builder().Add(ConcatSpec{axis}, std::move(parts));
}

Expr Concatenate(const Call& call) {
  const auto& options = call.options<file::Concatenation>();
  if (options.fused() != file::Fused::NONE) {
    return Invalid("fused activation: it must be NONE, as in TFLite");
  }
  return Join(call, options.axis(), /*on_new_axis=*/false);
}

Expr Pack(const Call& call) {
  return Join(call, call.options<file::Pack>().axis(), /*on_new_axis=*/true);
}

// Into one piece for each output.
absl::StatusOr<Values> SplitEvenly(const Call& call, int input, int64_t axis) {
  const Dims shape = call.type(input).shape;
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, std::ssize(shape)));
  const int64_t count = call.count_outputs();
  return Split(call, call.input(input), axis, Dims(count, shape[axis] / count));
}

absl::StatusOr<Values> SplitInEqualParts(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, call.OneInt("axis", call.input()));
  return SplitEvenly(call, 1, axis);
}

absl::StatusOr<Values> Unpack(const Call& call) {
  const int64_t axis = call.options<file::Unpack>().axis();
  ABSL_ASSIGN_OR_RETURN(Values parts, SplitEvenly(call, 0, axis));
  for (Value& part : parts) {
    ABSL_ASSIGN_OR_RETURN(part, Squeeze(call, part, {axis}));
  }
  return parts;
}

// One length may be -1, for whatever is left.
absl::StatusOr<Values> SplitByLengths(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(Dims lengths, call.Ints("size_splits", call.input(1)));
  ABSL_ASSIGN_OR_RETURN(int64_t axis, call.OneInt("axis", call.input(2)));
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, call.type().rank()));
  if (auto* rest = std::ranges::find(lengths, -1); rest != lengths.end()) {
    int64_t taken = 0;
    for (const int64_t length : lengths) {
      taken = SaturatingAdd(taken, std::max<int64_t>(length, 0));
    }
    *rest = call.type().shape[axis] - taken;
  }
  return Split(call, call.input(), axis, lengths);
}

Expr SliceBySize(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Dims begin, call.Ints("begin", call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Dims size, call.Ints("size", call.input(2)));
  const Dims shape = call.type().shape;
  ABSL_RETURN_IF_ERROR(CheckLength("begin", begin.size(), shape.size()));
  ABSL_RETURN_IF_ERROR(CheckLength("size", size.size(), shape.size()));
  std::vector<Cut> cuts;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (begin[i] < 0 || begin[i] > shape[i] || size[i] < -1 ||
        size[i] > shape[i] - begin[i]) {
      return Invalid("begin ", ToString(begin), " and size ", ToString(size),
                     " do not lie within the shape ", ToString(shape));
    }
    cuts.push_back({i, begin[i], size[i] == -1 ? kFar : begin[i] + size[i]});
  }
  return Slice(call, call.input(), cuts);
}

// NumPy's basic indexing. Bit i of each mask says what entry i of the index is:
// an ellipsis, a new axis, a single position, or a slice that lacks a bound.
Expr StridedSlice(const Call& call) {
  const auto& options = call.options<file::StridedSlice>();
  ABSL_ASSIGN_OR_RETURN(const Dims begin, call.Ints("begin", call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Dims end, call.Ints("end", call.input(2)));
  ABSL_ASSIGN_OR_RETURN(const Dims steps, call.Ints("strides", call.input(3)));
  ABSL_RETURN_IF_ERROR(CheckLimit("begin", begin.size(), 2 * size_t{kMaxRank}));
  ABSL_RETURN_IF_ERROR(CheckLength("end", end.size(), begin.size()));
  ABSL_RETURN_IF_ERROR(CheckLength("strides", steps.size(), begin.size()));
  const int entries = std::ssize(begin);
  const uint32_t all = (1U << entries) - 1;
  const uint32_t ellipses = options.ellipsis_mask() & all;
  const uint32_t new_axes = options.new_axis_mask() & all & ~ellipses;
  const Dims shape = call.type().shape;
  const int spanned =
      std::ssize(shape) - std::popcount(all & ~ellipses & ~new_axes);
  if (spanned < 0 || std::popcount(ellipses) > 1) {
    return Invalid("the index has too many entries or ellipses for the shape ",
                   ToString(shape));
  }

  std::vector<Cut> cuts;
  Dims dropped;  // Axes of the input.
  Dims added;    // Axes of the output.
  for (int i = 0, axis = 0; i < entries; ++i) {
    const auto in = [i](uint32_t mask) { return (mask >> i & 1) != 0; };
    if (in(ellipses)) {
      axis += spanned;
    } else if (in(new_axes)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
    } else if (in(options.shrink_axis_mask())) {
      if (begin[i] < -shape[axis] || begin[i] >= shape[axis]) {
        return Invalid("begin: ", begin[i], " is out of range for length ",
                       shape[axis]);
      }
      dropped.push_back(axis);
      cuts.push_back({axis++, begin[i], begin[i] == -1 ? kFar : begin[i] + 1});
    } else {
      Cut cut{axis++, begin[i], end[i], steps[i]};
      if (options.offset() &&
          __builtin_add_overflow(cut.begin, cut.end, &cut.end)) {
        return Invalid("end: ", end[i], " overflows as an offset");
      }
      const int64_t ahead = cut.step > 0 ? kFar : -kFar;
      if (in(options.begin_mask())) cut.begin = -ahead;
      if (in(options.end_mask())) cut.end = ahead;
      cuts.push_back(cut);
    }
  }
  return Unsqueeze(
      call, Squeeze(call, Slice(call, call.input(), cuts), dropped), added);
}

Expr Reverse(const Emitter& emit, const Expr& x, DimsView axes) {
  std::vector<Cut> cuts;
  for (const int64_t axis : axes) cuts.push_back({axis, kFar, -kFar, -1});
  return Slice(emit, x, cuts);
}

Expr GatherOnAxis(const Call& call) {
  const auto& options = call.options<file::Gather>();
  int64_t batch_dims = options.batch_dims();
  if (batch_dims < 0) batch_dims += call.type(1).rank();
  return Gather(call, call.input(), call.input(1), options.axis(), batch_dims);
}

Expr GatherNd(const Call& call) {
  return call.Add(GatherSpec{}, {call.input(), call.input(1)});
}

template <typename Options>
Expr MoveBlocks(const Call& call,
                Expr (*lower)(const Emitter&, const Expr&, const Blocks&)) {
  return lower(
      call, call.input(),
      {.size = call.options<Options>().block_size(), .channels_last = true});
}

using enum file::Code;

constexpr Operator kMovementTable[] = {
    {SHAPE, {1}, Shape},
    {RANK, {1}, Rank},
    {RESHAPE, {1, 2}, Reshape},
    {SQUEEZE, {1}, SqueezeAxes},
    {EXPAND_DIMS, {2}, With<ByList, Unsqueeze>},
    {BROADCAST_TO, {2}, With<ByList, Expand>},
    {TILE, {2}, With<ByList, Tile>},
    {REVERSE_V2, {2}, With<ByList, Reverse>},
    {FILL, {2}, Fill},
    {ZEROS_LIKE, {1}, ZerosLike},
    {RANGE, {3}, MakeRange},
    {CONCATENATION, kOneOrMore, Concatenate},
    {PACK, kOneOrMore, Pack},
    {UNPACK, {1}, Unpack},
    {SPLIT, {2}, SplitInEqualParts},
    {SPLIT_V, {3}, SplitByLengths},
    {SLICE, {3}, SliceBySize},
    {STRIDED_SLICE, {4}, StridedSlice},
    {GATHER, {2}, GatherOnAxis},
    {GATHER_ND, {2}, GatherNd},
    {DEPTH_TO_SPACE, {1}, With<MoveBlocks<file::DepthToSpace>, DepthToSpace>},
    {SPACE_TO_DEPTH, {1}, With<MoveBlocks<file::SpaceToDepth>, SpaceToDepth>},
};

}  // namespace

absl::Span<const Operator> MovementOperators() { return kMovementTable; }

}  // namespace tensord::formats::tflite_format
