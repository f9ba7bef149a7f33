// The operators that shape, move or generate elements.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

Expr Shape(const OpContext& context) {
  return context.ToIndexType<file::Shape>(context.ShapeOf(context.input()));
}

Expr Rank(const OpContext& context) {
  return context.Literal(int64_t{context.type().rank()},
                         context.output().dtype);
}

int64_t ProductOfPositive(DimsView lengths) {
  int64_t product = 1;
  for (const int64_t length : lengths) {
    if (length > 0) product = SaturatingMul(product, length);
  }
  return product;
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
  // Beside a 0, any length would do for the -1. TFLite leaves out the zeros on
  // both sides, so that [0, 2, 3] as [0, -1] is [0, 6].
  if (auto* open = std::ranges::find(shape, -1);
      open != shape.end() && std::ranges::count(shape, 0) > 0) {
    *open = ProductOfPositive(context.type().shape) / ProductOfPositive(shape);
  }
  return ReshapeInferring(context, context.input(), std::move(shape));
}

Expr SqueezeAxes(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const Dims listed,
      ReadList("squeeze_dims", context.options<file::Squeeze>().axes(),
               kMaxRank));
  if (listed.empty()) return SqueezeAll(context, context.input());
  ABSL_ASSIGN_OR_RETURN(const Dims axes, DistinctAxes("squeeze_dims", listed,
                                                      context.type().rank()));
  return Squeeze(context, context.input(), axes);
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

absl::StatusOr<float> OneFloat(const OpContext& context, std::string_view field,
                               int index) {
  ABSL_ASSIGN_OR_RETURN(
      const Scalar value,
      context.OneScalar(field,
                        context.Cast(context.input(index), DType::kFloat32)));
  return static_cast<float>(ToDouble(value));
}

// TFLite counts in FLOAT32, where 0.1 / 0.01 is 10. In FLOAT64 those two floats
// have a quotient just over 10, which would make 11 elements.
Expr FloatRange(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const float start, OneFloat(context, "start", 0));
  ABSL_ASSIGN_OR_RETURN(const float limit, OneFloat(context, "limit", 1));
  ABSL_ASSIGN_OR_RETURN(const float delta, OneFloat(context, "delta", 2));
  const float steps = std::ceil((limit - start) / delta);
  if (!std::isfinite(steps)) {
    return Invalid("delta: no number of steps of ", delta, " leads from ",
                   start, " to ", limit);
  }
  const auto count = static_cast<int64_t>(std::clamp(steps, 0.0F, 0x1p62F));

  // It also adds up the steps one by one, rounding each sum. Only a loop can
  // repeat that, so a range too long to keep in a plan gets exact multiples.
  if (count > kMaxListLength) {
    const Expr positions = Range(context, context.Int64(0),
                                 context.Int64(count), context.Int64(1));
    const Expr offsets = context.MapWith(
        ElementOp::kMul, context.Cast(positions, DType::kFloat64), delta);
    return context.Cast(context.MapWith(ElementOp::kAdd, offsets, start),
                        DType::kFloat32);
  }
  return context.builder().AddConstant(
      Constant({DType::kFloat32, {count}}, [&](std::byte* out) {
        float sum = start;
        for (int64_t i = 0; i < count; ++i, sum += delta) {
          std::memcpy(out + i * sizeof sum, &sum, sizeof sum);
        }
      }));
}

Expr MakeRange(const OpContext& context) {
  if (context.type().dtype == DType::kFloat32) return FloatRange(context);
  return Range(context, context.input(), context.input(1), context.input(2));
}

// Some options repeat the number of inputs or outputs, unless they are unset.
absl::Status CheckCount(std::string_view field, int64_t stated,
                        int64_t actual) {
  if (stated == 0 || stated == actual) return absl::OkStatus();
  return Invalid(field, ": ", stated, " is not the node's number of tensors, ",
                 actual);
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
  const auto& options = context.options<file::Pack>();
  ABSL_RETURN_IF_ERROR(CheckCount("values_count", options.count(),
                                  std::ssize(context.inputs())));
  return Join(context, options.axis(),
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
  ABSL_RETURN_IF_ERROR(CheckCount("num_splits",
                                  context.options<file::Split>().count(),
                                  context.num_outputs()));
  ABSL_ASSIGN_OR_RETURN(const int64_t axis,
                        context.OneInt("axis", context.input()));
  return SplitEvenly(context, 1, axis);
}

absl::StatusOr<Values> Unpack(const OpContext& context) {
  const auto& options = context.options<file::Unpack>();
  ABSL_RETURN_IF_ERROR(
      CheckCount("num", options.count(), context.num_outputs()));
  const int64_t axis = options.axis();
  ABSL_ASSIGN_OR_RETURN(Values parts, SplitEvenly(context, 0, axis));
  for (Value& part : parts) {
    ABSL_ASSIGN_OR_RETURN(part, Squeeze(context, part, {axis}));
  }
  return parts;
}

// One length may be -1, for whatever is left.
absl::StatusOr<Values> SplitByLengths(const OpContext& context) {
  ABSL_RETURN_IF_ERROR(CheckCount("num_splits",
                                  context.options<file::SplitV>().count(),
                                  context.num_outputs()));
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

// The kernel takes only INT32 and INT64.
Expr GatherIndices(const OpContext& context) {
  if (context.type(1).dtype != DType::kInt16) return context.input(1);
  return context.Cast(context.input(1), DType::kInt32);
}

Expr GatherOnAxis(const OpContext& context) {
  const auto& options = context.options<file::Gather>();
  int64_t batch_dims = options.batch_dims();
  if (batch_dims < 0) batch_dims += context.type(1).rank();
  return Gather(context, context.input(), GatherIndices(context),
                options.axis(), batch_dims);
}

Expr GatherNd(const OpContext& context) {
  return context.Add(GatherSpec{}, {context.input(), GatherIndices(context)});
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
    {FILL, {2}, Fill},
    {ZEROS_LIKE, {1}, ZerosLike},
    {RANGE, {3}, MakeRange},
    {CONCATENATION, kOneOrMore, Concatenate},
    {PACK, kOneOrMore, Pack},
    {UNPACK, {1}, Unpack},
    {SPLIT, {2}, SplitInEqualParts},
    {SPLIT_V, {3}, SplitByLengths},
    {GATHER, {2}, GatherOnAxis},
    {GATHER_ND, {2}, GatherNd},
    {DEPTH_TO_SPACE, {1}, With<MoveBlocks<file::DepthToSpace>, DepthToSpace>},
    {SPACE_TO_DEPTH, {1}, With<MoveBlocks<file::SpaceToDepth>, SpaceToDepth>},
};

}  // namespace

absl::Span<const OpRegistration> MovementOperators() { return kMovementTable; }

}  // namespace tensord::formats::tflite_format
