// The operators that have a kernel of their own: the four families, the
// resizes, softmax and top-k.

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/resize/resize.h"
#include "kernels/softmax/softmax.h"
#include "kernels/top_k/top_k.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

absl::StatusOr<PadSpec> ReadPaddings(const OpContext& context) {
  const Dims expected = {context.type().rank(), 2};
  if (context.type(1).shape != expected) {
    return Invalid("paddings: the shape is ", ToString(context.type(1).shape),
                   " but must be ", ToString(expected));
  }
  ABSL_ASSIGN_OR_RETURN(const Dims pairs,
                        context.Ints("paddings", context.input(1)));
  PadSpec spec;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (pairs[i] < 0) return Invalid("paddings: ", pairs[i], " is negative");
    (i % 2 == 0 ? spec.begin : spec.end).push_back(pairs[i]);
  }
  return spec;
}

// The constant is taken as a stored value, whatever its own quantization.
Expr Pad(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(PadSpec spec, ReadPaddings(context));
  if (!context.Has(2))
    return context.Add(std::move(spec), {context.Relabelled()});
  return PadWith(context, context.input(), std::move(spec), context.input(2));
}

Expr MirrorPad(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(PadSpec spec, ReadPaddings(context));
  const file::Mirror mode = context.options<file::MirrorPad>().mode();
  if (mode != file::Mirror::REFLECT && mode != file::Mirror::SYMMETRIC) {
    return Invalid("mode: ", static_cast<int>(mode),
                   " is not REFLECT or SYMMETRIC");
  }
  spec.mode =
      mode == file::Mirror::REFLECT ? PadMode::kReflect : PadMode::kSymmetric;
  return context.Add(std::move(spec), {context.input()});
}

Expr Transpose(const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Dims listed,
                        context.Ints("perm", context.input(1)));
  const int rank = context.type().rank();
  ABSL_RETURN_IF_ERROR(CheckLength("perm", listed.size(), rank));
  ABSL_ASSIGN_OR_RETURN(Dims perm, ResolveAxes("perm", listed, rank));
  return context.Add(TransposeSpec{std::move(perm)}, {context.input()});
}

Expr Reduce(const OpContext& context, ReduceKind kind) {
  ABSL_ASSIGN_OR_RETURN(const Dims listed,
                        context.Ints("axes", context.input(1)));
  ReduceSpec spec{.kind = kind,
                  .keep_dims = context.options<file::Reducer>().keep_dims(),
                  .noop_with_empty_axes = true};
  const TensorType type = context.type();
  // Any axes reduce a scalar to itself.
  if (type.rank() > 0) {
    ABSL_ASSIGN_OR_RETURN(spec.axes, DistinctAxes("axes", listed, type.rank()));
  }
  if (type.quantization) {
    spec.output_quantization = context.output().quantization;
  }
  return context.Add(std::move(spec), {context.input()});
}

template <typename Options>
Expr ArgReduce(const OpContext& context, ReduceKind kind) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis,
                        context.OneInt("axis", context.input(1)));
  return context.ToIndexType<Options>(
      context.Add(ReduceSpec{.kind = kind, .axes = {axis}}, {context.input()}));
}

Expr Pool(const OpContext& context, PoolKind kind) {
  const auto& options = context.options<file::Pool>();
  const file::Padding padding = options.padding();
  if (padding != file::Padding::SAME && padding != file::Padding::VALID) {
    return Invalid("padding: ", static_cast<int>(padding),
                   " is not SAME or VALID");
  }
  PoolSpec spec{.kind = kind,
                .layout = PoolLayout::kChannelsLast,
                .window = {options.window_h(), options.window_w()},
                .strides = {options.stride_h(), options.stride_w()},
                .padding = padding == file::Padding::SAME
                               ? PoolPadding::kSameUpper
                               : PoolPadding::kValid};
  if (options.fused() == file::Fused::TANH) {
    return context.Activate(
        context.Add(std::move(spec), {context.Dequantized()}), options.fused());
  }
  ABSL_ASSIGN_OR_RETURN(spec.activation, ToActivation(options.fused()));
  return context.Add(std::move(spec), {context.Relabelled()});
}

Expr L2Normalize(const OpContext& context) {
  const Expr x = context.Dequantized();
  const Expr norm = context.Add(
      ReduceSpec{.kind = ReduceKind::kL2, .axes = {-1}, .keep_dims = true},
      {x});
  return context.Activate(
      context.Map(ElementOp::kDiv,
                  {x, context.MapWith(ElementOp::kMax, norm, 1e-6)}),
      context.options<file::L2Norm>().fused());
}

template <typename Options>
Expr Resize(const OpContext& context, ResizeMode mode) {
  const auto& options = context.options<Options>();
  ABSL_ASSIGN_OR_RETURN(const Dims size,
                        context.Ints("size", context.input(1)));
  ABSL_RETURN_IF_ERROR(CheckLength("size", size.size(), 2));
  const Dims from = context.type().shape;
  ABSL_RETURN_IF_ERROR(CheckLength("the input's shape", from.size(), 4));
  ResizeSpec spec{.shape = {from[0], size[0], size[1], from[3]},
                  .mode = mode,
                  .coordinates = ResizeCoordinates::kAsymmetric,
                  .rounding = ResizeRounding::kFloor};
  if (options.align_corners() && options.half_pixel_centers()) {
    return Invalid("align_corners and half_pixel_centers exclude each other");
  }
  if (options.align_corners()) {
    spec.coordinates = ResizeCoordinates::kAlignCorners;
    spec.rounding = ResizeRounding::kHalfUp;
  } else if (options.half_pixel_centers()) {
    spec.coordinates = mode == ResizeMode::kLinear
                           ? ResizeCoordinates::kHalfPixel
                           : ResizeCoordinates::kHalfPixelForNearest;
  }
  // LiteRT finds positions in FLOAT32, but for this case, which it does in
  // fixed point.
  const bool fixed_point = mode == ResizeMode::kNearest &&
                           context.type().dtype == DType::kUint8 &&
                           spec.coordinates == ResizeCoordinates::kAsymmetric;
  spec.arithmetic =
      fixed_point ? ResizeArithmetic::kExact : ResizeArithmetic::kFloat32Step;
  return context.Add(std::move(spec), {context.input()});
}

Expr Softmax(const OpContext& context) {
  const float beta = context.options<file::Softmax>().beta();
  return context.Add(
      SoftmaxSpec{},
      {beta == 1
           ? context.Dequantized()
           : context.MapWith(ElementOp::kMul, context.Dequantized(), beta)});
}

Expr LogSoftmax(const OpContext& context) {
  return context.Add(SoftmaxSpec{.log = true}, {context.Dequantized()});
}

absl::StatusOr<Values> TopK(const OpContext& context) {
  ABSL_RETURN_IF_ERROR(CheckLength("outputs", context.num_outputs(), 2));
  ABSL_ASSIGN_OR_RETURN(const int64_t k, context.OneInt("k", context.input(1)));
  ABSL_ASSIGN_OR_RETURN(
      const Values best,
      context.builder().AddMultiple(TopKSpec{.k = k}, {context.input()}));
  return Collect({best[0], context.Cast(best[1], context.output(1).dtype)});
}

using enum file::Code;

constexpr OpRegistration kFamilyTable[] = {
    {PAD, {2}, Pad},
    {PADV2, {2, 3}, Pad},
    {MIRROR_PAD, {2}, MirrorPad},
    {TRANSPOSE, {2}, Transpose},
    {SUM, {2}, With<Reduce, ReduceKind::kSum>},
    {MEAN, {2}, With<Reduce, ReduceKind::kMean>},
    {REDUCE_MAX, {2}, With<Reduce, ReduceKind::kMax>},
    {REDUCE_MIN, {2}, With<Reduce, ReduceKind::kMin>},
    {REDUCE_PROD, {2}, With<Reduce, ReduceKind::kProd>},
    {REDUCE_ANY, {2}, With<Reduce, ReduceKind::kAny>},
    {REDUCE_ALL, {2}, With<Reduce, ReduceKind::kAll>},
    {ARG_MAX, {2}, With<ArgReduce<file::ArgMax>, ReduceKind::kArgMax>},
    {ARG_MIN, {2}, With<ArgReduce<file::ArgMin>, ReduceKind::kArgMin>},
    {MAX_POOL_2D, {1}, With<Pool, PoolKind::kMax>},
    {AVERAGE_POOL_2D, {1}, With<Pool, PoolKind::kAverage>},
    {L2_POOL_2D, {1}, With<Pool, PoolKind::kRms>},
    {L2_NORMALIZATION, {1}, L2Normalize},
    {RESIZE_BILINEAR, {2}, With<Resize<file::Bilinear>, ResizeMode::kLinear>},
    {RESIZE_NEAREST_NEIGHBOR,
     {2},
     With<Resize<file::Nearest>, ResizeMode::kNearest>},
    {SOFTMAX, {1}, Softmax},
    {LOG_SOFTMAX, {1}, LogSoftmax},
    {TOPK_V2, {2}, TopK},
};

}  // namespace

absl::Span<const OpRegistration> FamilyOperators() { return kFamilyTable; }

}  // namespace tensord::formats::tflite_format
