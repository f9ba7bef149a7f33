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
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

// Past either end of any axis.
constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

Expr Shape(const OpContext& context) {
  return context.Cast(
      context.builder().AddConstant(Constant::Of(context.type().shape)),
      context.output().dtype);
}

Expr Rank(const OpContext& context) {
  return context.Literal(int64_t{context.type().rank()},
                         context.output().dtype);
}

Expr Reshape(const OpContext& context) {
  Dims shape;
  if (context.Has(1) && context.type(1).rank() == 1) {
    ABSL_ASSIGN_OR_RETURN(shape, context.Ints("shape", context.input(1)));
  } else {
    ABSL_ASSIGN_OR_RETURN(
        shape,
        ReadList("new_shape", context.options<file::Reshape>().new_shape(),
                 kMaxRank));
    if (shape == Dims{0}) {
      shape.clear();  // How old writers say "a scalar".
    }
  }
  return ReshapeInferring(context, context.input(), std::move(shape));
}

Expr SqueezeAxes(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const Dims axes,
      ReadList("squeeze_dims", context.options<file::Squeeze>().axes(),
               kMaxRank));
  return axes.empty() ? SqueezeAll(context, context.input())
                      : Squeeze(context, context.input(), axes);
}

// Of an operator that takes a tensor and a list.
Expr ByList(const OpContext& context,
            Expr (*lower)(const Emitter&, const Expr&, DimsView)) {
  ABSL_ASSIGN_OR_RETURN(const Dims list,
                        context.Ints("input 1", context.input(1)));
  return lower(context, context.input(), list);
}

Expr Fill(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims shape,
                        context.Ints("dims", context.input()));
  return Expand(context, context.Reshape(context.input(1), {}), shape);
}

Expr ZerosLike(const OpContext& context) {
  const TensorType type = context.type();
  return Expand(context, context.Literal(0.0, type.dtype), type.shape);
}

Expr MakeRange(const OpContext& context) {
  return Range(context, context.input(), context.input(1), context.input(2));
}

// Input `index` in the output's quantization.
Expr Rescaled(const OpContext& context, int index) {
  const bool same =
      context.type(index).quantization == context.output().quantization;
  return context.ToOutputType(same ? context.input(index)
                                   : context.Dequantized(index));
}

Expr Join(const OpContext& context, int64_t axis, bool on_new_axis) {
  Values parts;
  for (int i = 0; i < std::ssize(context.inputs()); ++i) {
    const Expr part = Rescaled(context, i);
    ABSL_ASSIGN_OR_RETURN(
        parts.emplace_back(),
        on_new_axis ? Unsqueeze(context, part, {axis}) : part);
  }
  return context.builder().Add(ConcatSpec{axis}, std::move(parts));
}

Expr Concatenate(const OpContext& context) {
  const auto& options = context.options<file::Concatenation>();
  if (options.fused() != file::Fused::NONE) {
    return Invalid("fused activation: it must be NONE, as in TFLite");
  }
  return Join(context, options.axis(), /*on_new_axis=*/false);
}

Expr Pack(const OpContext& context) {
  return Join(context, context.options<file::Pack>().axis(),
              /*on_new_axis=*/true);
}

// Into one piece for each output.
absl::StatusOr<Values> SplitEvenly(const OpContext& context, int input,
                                   int64_t axis) {
  const Dims shape = context.type(input).shape;
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, std::ssize(shape)));
  const int64_t count = context.num_outputs();
  return Split(context, context.input(input), axis,
               Dims(count, shape[axis] / count));
}

absl::StatusOr<Values> SplitInEqualParts(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis,
                        context.OneInt("axis", context.input()));
  return SplitEvenly(context, 1, axis);
}

absl::StatusOr<Values> Unpack(const OpContext& context) {
  const int64_t axis = context.options<file::Unpack>().axis();
  ABSL_ASSIGN_OR_RETURN(Values parts, SplitEvenly(context, 0, axis));
  for (Value& part : parts) {
    ABSL_ASSIGN_OR_RETURN(part, Squeeze(context, part, {axis}));
  }
  return parts;
}

// One length may be -1, for whatever is left.
absl::StatusOr<Values> SplitByLengths(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(Dims lengths,
                        context.Ints("size_splits", context.input(1)));
  ABSL_ASSIGN_OR_RETURN(int64_t axis, context.OneInt("axis", context.input(2)));
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, context.type().rank()));
  if (auto* rest = std::ranges::find(lengths, -1); rest != lengths.end()) {
    int64_t taken = 0;
    for (const int64_t length : lengths) {
      taken = SaturatingAdd(taken, std::max<int64_t>(length, 0));
    }
    *rest = context.type().shape[axis] - taken;
  }
  return Split(context, context.input(), axis, lengths);
}

Expr SliceBySize(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims begin,
                        context.Ints("begin", context.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Dims size,
                        context.Ints("size", context.input(2)));
  const Dims shape = context.type().shape;
  ABSL_RETURN_IF_ERROR(CheckLength("begin", begin.size(), shape.size()));
  ABSL_RETURN_IF_ERROR(CheckLength("size", size.size(), shape.size()));
  std::vector<Cut> cuts;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (begin[i] < 0 || begin[i] > shape[i] || size[i] < -1 ||
        size[i] > shape[i] - begin[i]) {
      return Invalid("begin ", ToString(begin), " and size ", ToString(size),
                     " do not lie within the shape ", ToString(shape));
    }
    cuts.push_back(
        {i, begin[i], size[i] == -1 ? kUnbounded : begin[i] + size[i]});
  }
  return Slice(context, context.input(), cuts);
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
      cuts.push_back(
          {axis++, begin[i], begin[i] == -1 ? kUnbounded : begin[i] + 1});
    } else {
      Cut cut{axis++, begin[i], end[i], steps[i]};
      if (options.offset() &&
          __builtin_add_overflow(cut.begin, cut.end, &cut.end)) {
        return Invalid("end: ", end[i], " overflows as an offset");
      }
      const int64_t ahead = cut.step > 0 ? kUnbounded : -kUnbounded;
      if (in(options.begin_mask())) cut.begin = -ahead;
      if (in(options.end_mask())) cut.end = ahead;
      cuts.push_back(cut);
    }
  }
  return Unsqueeze(
      context, Squeeze(context, Slice(context, context.input(), cuts), dropped),
      added);
}

Expr Reverse(const Emitter& emit, const Expr& x, DimsView axes) {
  std::vector<Cut> cuts;
  for (const int64_t axis : axes)
    cuts.push_back({axis, kUnbounded, -kUnbounded, -1});
  return Slice(emit, x, cuts);
}

Expr GatherOnAxis(const OpContext& context) {
  const auto& options = context.options<file::Gather>();
  int64_t batch_dims = options.batch_dims();
  if (batch_dims < 0) batch_dims += context.type(1).rank();
  return Gather(context, context.input(), context.input(1), options.axis(),
                batch_dims);
}

Expr GatherNd(const OpContext& context) {
  return context.Add(GatherSpec{}, {context.input(), context.input(1)});
}

template <typename Options>
Expr MoveBlocks(const OpContext& context,
                Expr (*lower)(const Emitter&, const Expr&, const Blocks&)) {
  return lower(
      context, context.input(),
      {.size = context.options<Options>().block_size(), .channels_last = true});
}

using enum file::Code;

constexpr OpRegistration kMovementTable[] = {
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

absl::Span<const OpRegistration> MovementOperators() { return kMovementTable; }

}  // namespace tensord::formats::tflite_format
