// Pad, Transpose, the reductions and the pools.

#include "server/formats/onnx/lower_families.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

// ONNX lists all the amounts before, then all those after.
std::pair<Dims, Dims> Halves(const Dims& pads) {
  const auto middle = pads.begin() + pads.size() / 2;
  return {Dims(pads.begin(), middle), Dims(middle, pads.end())};
}

Expr Pad(const NodeContext& context) {
  using enum PadMode;
  PadSpec spec{
      .mode = context.Choice("mode", {kConstant, kReflect, kEdge, kWrap}),
      .repeat_mirror = true};
  const std::string_view field = context.opset() == 1 ? "paddings" : "pads";
  ABSL_ASSIGN_OR_RETURN(const Dims pads, context.IntsOf(field));
  ABSL_ASSIGN_OR_RETURN(spec.axes, context.IntsOf("axes"));
  const size_t axes =
      context.Has("axes") ? spec.axes.size() : context.type().rank();
  ABSL_RETURN_IF_ERROR(CheckLength(field, pads.size(), 2 * axes));
  std::tie(spec.begin, spec.end) = Halves(pads);
  if (spec.mode != kConstant || !context.Has("value")) {
    return context.Add(std::move(spec), {context.input()});
  }
  return PadWith(context, context.input(), std::move(spec), context["value"]);
}

Expr Transpose(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Dims perm, context.IntsOf("perm"));
  return context.Add(TransposeSpec{std::move(perm)}, {context.input()});
}

Expr Reduce(const NodeContext& context, ReduceKind kind) {
  ReduceSpec spec{.kind = kind,
                  .keep_dims = context.Flag("keepdims", true),
                  .noop_with_empty_axes = context.Flag("noop_with_empty_axes")};
  ABSL_ASSIGN_OR_RETURN(spec.axes, context.IntsOf("axes"));
  // ONNX allows roots and logarithms of integers, and truncates them.
  using enum ReduceKind;
  const DType dtype = context.type().dtype;
  const bool widen = IsInteger(dtype) &&
                     (kind == kL2 || kind == kLogSum || kind == kLogSumExp);
  const Expr x = context.Cast(context.input(), widen ? DType::kFloat64 : dtype);
  return context.Cast(context.Add(std::move(spec), {x}), dtype);
}

Expr ArgReduce(const NodeContext& context, ReduceKind kind) {
  return context.Add(
      ReduceSpec{.kind = kind,
                 .axes = {context.Int("axis")},
                 .keep_dims = context.Flag("keepdims", true),
                 .select_last_index = context.Flag("select_last_index")},
      {context.input()});
}

Expr Pool(const NodeContext& context, PoolKind kind) {
  ABSL_ASSIGN_OR_RETURN(PoolSpec spec, ReadPool(context, kind));
  return context.Add(std::move(spec), {context.input()});
}

// Turns row-major offsets into ones whose first spatial axis varies fastest.
Expr ColumnMajor(const NodeContext& context, const Expr& offsets) {
  using enum ElementOp;
  const Dims shape = context.type().shape;
  const Dims strides = DenseStrides(shape);
  Expr result =
      context.Map(kSub, {offsets, context.MapWith(kRem, offsets, strides[1])});
  int64_t stride = 1;
  for (size_t axis = 2; axis < shape.size(); stride *= shape[axis++]) {
    const Expr position = context.MapWith(
        kRem, context.MapWith(kDiv, offsets, strides[axis]), shape[axis]);
    result =
        context.Map(kAdd, {result, context.MapWith(kMul, position, stride)});
  }
  return result;
}

absl::StatusOr<Values> MaxPool(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Value maxima, Pool(context, PoolKind::kMax));
  if (context.node().outputs.size() == 1) return Values{maxima};
  const Expr offsets = Pool(context, PoolKind::kArgMax);
  return Collect({maxima, context.Flag("storage_order")
                              ? ColumnMajor(context, offsets)
                              : offsets});
}

// As reductions, these take any number of spatial axes.
Expr GlobalPool(const NodeContext& context, ReduceKind kind) {
  return context.Add(ReduceSpec{.kind = kind,
                                .axes = Sequence(2, context.type().rank()),
                                .keep_dims = true,
                                .noop_with_empty_axes = true},
                     {context.input()});
}

Expr GlobalLpPool(const NodeContext& context) {
  Dims shape = context.type().shape;
  if (shape.size() < 2) return Invalid("X: needs a batch and a channel axis");
  const Expr rows = context.Reshape(
      context.input(),
      {shape[0], shape[1], Product(DimsView(shape).subspan(2))});
  std::fill(shape.begin() + 2, shape.end(), 1);
  return context.Reshape(
      context.Add(PoolSpec{.kind = PoolKind::kLp, .p = context.Real("p", 2)},
                  {rows}),
      std::move(shape));
}

constexpr OpSchema Reduction(std::string_view name,
                             Expr (*lower)(const NodeContext&)) {
  return {name, 1, lower, "data axes?",
          "axes:ints keepdims:int noop_with_empty_axes:int"};
}

#define TENSORD_WINDOW                                       \
  "kernel_shape!ints strides:ints dilations:ints pads:ints " \
  "ceil_mode:int auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER "

constexpr std::string_view kArgAttributes =
    "axis:int keepdims:int select_last_index:int";

constexpr OpSchema kFamilyTable[] = {
    {"Pad", 1, Pad, "data",
     "paddings!ints value:float mode:constant|reflect|edge"},
    {"Pad", 2, Pad, "data pads value? axes?",
     "pads:ints value:float mode:constant|reflect|edge|wrap"},
    {"Transpose", 1, Transpose, "data", "perm:ints"},
    Reduction("ReduceSum", With<Reduce, ReduceKind::kSum>),
    Reduction("ReduceMean", With<Reduce, ReduceKind::kMean>),
    Reduction("ReduceMax", With<Reduce, ReduceKind::kMax>),
    Reduction("ReduceMin", With<Reduce, ReduceKind::kMin>),
    Reduction("ReduceProd", With<Reduce, ReduceKind::kProd>),
    Reduction("ReduceL1", With<Reduce, ReduceKind::kL1>),
    Reduction("ReduceL2", With<Reduce, ReduceKind::kL2>),
    Reduction("ReduceSumSquare", With<Reduce, ReduceKind::kSumSquare>),
    Reduction("ReduceLogSum", With<Reduce, ReduceKind::kLogSum>),
    Reduction("ReduceLogSumExp", With<Reduce, ReduceKind::kLogSumExp>),
    {"ArgMax", 1, With<ArgReduce, ReduceKind::kArgMax>, "data", kArgAttributes},
    {"ArgMin", 1, With<ArgReduce, ReduceKind::kArgMin>, "data", kArgAttributes},
    {"MaxPool", 1, MaxPool, "X", TENSORD_WINDOW "storage_order:int", 2},
    {"AveragePool", 1, With<Pool, PoolKind::kAverage>, "X",
     TENSORD_WINDOW "count_include_pad:int"},
    {"LpPool", 1, With<Pool, PoolKind::kLp>, "X", TENSORD_WINDOW "p:float"},
    {"GlobalMaxPool", 1, With<GlobalPool, ReduceKind::kMax>, "X"},
    {"GlobalAveragePool", 1, With<GlobalPool, ReduceKind::kMean>, "X"},
    {"GlobalLpPool", 1, GlobalLpPool, "X", "p:float"},
};

#undef TENSORD_WINDOW

}  // namespace

absl::StatusOr<PoolSpec> ReadPool(const NodeContext& context, PoolKind kind) {
  using enum PoolPadding;
  PoolSpec spec{.kind = kind,
                .padding = context.Choice(
                    "auto_pad", {kExplicit, kValid, kSameUpper, kSameLower}),
                .ceil_mode = context.Flag("ceil_mode"),
                .count_padding = context.Flag("count_include_pad")};
  if (kind == PoolKind::kLp) spec.p = context.Real("p", 2);
  ABSL_ASSIGN_OR_RETURN(spec.window, context.IntsOf("kernel_shape"));
  ABSL_ASSIGN_OR_RETURN(spec.strides, context.IntsOf("strides"));
  ABSL_ASSIGN_OR_RETURN(spec.dilations, context.IntsOf("dilations"));
  if (spec.padding == kExplicit && context.Has("pads")) {
    ABSL_ASSIGN_OR_RETURN(const Dims pads, context.IntsOf("pads"));
    ABSL_RETURN_IF_ERROR(
        CheckLength("pads", pads.size(), 2 * spec.window.size()));
    std::tie(spec.pads_begin, spec.pads_end) = Halves(pads);
  }
  return spec;
}

absl::Span<const OpSchema> FamilyOperators() { return kFamilyTable; }

}  // namespace tensord::formats::onnx_format
