// Pad, Transpose, the reductions and the pools.

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/call.h"

namespace tensord::formats::onnx_format {
namespace {

// ONNX lists all the amounts before, then all those after.
std::pair<Dims, Dims> Halves(const Dims& pads) {
  const auto middle = pads.begin() + pads.size() / 2;
  return {Dims(pads.begin(), middle), Dims(middle, pads.end())};
}

Expr Pad(const Call& call) {
  using enum PadMode;
  PadSpec spec{.mode = call.Choice("mode", {kConstant, kReflect, kEdge, kWrap}),
               .repeat_mirror = true};
  const std::string_view field = call.opset() == 1 ? "paddings" : "pads";
  ABSL_ASSIGN_OR_RETURN(const Dims pads, call.IntsOf(field));
  ABSL_ASSIGN_OR_RETURN(spec.axes, call.IntsOf("axes"));
  const size_t axes = call.Has("axes") ? spec.axes.size() : call.type().rank();
  ABSL_RETURN_IF_ERROR(CheckLength(field, pads.size(), 2 * axes));
  std::tie(spec.begin, spec.end) = Halves(pads);
  if (spec.mode != kConstant || !call.Has("value")) {
    return call.Add(std::move(spec), {call.input()});
  }
  return PadWith(call, call.input(), std::move(spec), call["value"]);
}

Expr Transpose(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(Dims perm, call.IntsOf("perm"));
  return call.Add(TransposeSpec{std::move(perm)}, {call.input()});
}

Expr Reduce(const Call& call, ReduceKind kind) {
  ReduceSpec spec{.kind = kind,
                  .keep_dims = call.Flag("keepdims", true),
                  .noop_with_empty_axes = call.Flag("noop_with_empty_axes")};
  ABSL_ASSIGN_OR_RETURN(spec.axes, call.IntsOf("axes"));
  // ONNX allows roots and logarithms of integers, and truncates them.
  using enum ReduceKind;
  const DType dtype = call.type().dtype;
  const bool widen = IsInteger(dtype) &&
                     (kind == kL2 || kind == kLogSum || kind == kLogSumExp);
  const Expr x = call.Cast(call.input(), widen ? DType::kFloat64 : dtype);
  return call.Cast(call.Add(std::move(spec), {x}), dtype);
}

Expr ArgReduce(const Call& call, ReduceKind kind) {
  return call.Add(
      ReduceSpec{.kind = kind,
                 .axes = {call.Int("axis")},
                 .keep_dims = call.Flag("keepdims", true),
                 .select_last_index = call.Flag("select_last_index")},
      {call.input()});
}

Expr Pool(const Call& call, PoolKind kind) {
  using enum PoolPadding;
  PoolSpec spec{.kind = kind,
                .padding = call.Choice(
                    "auto_pad", {kExplicit, kValid, kSameUpper, kSameLower}),
                .ceil_mode = call.Flag("ceil_mode"),
                .count_padding = call.Flag("count_include_pad")};
  if (kind == PoolKind::kLp) spec.p = call.Real("p", 2);
  ABSL_ASSIGN_OR_RETURN(spec.window, call.IntsOf("kernel_shape"));
  ABSL_ASSIGN_OR_RETURN(spec.strides, call.IntsOf("strides"));
  ABSL_ASSIGN_OR_RETURN(spec.dilations, call.IntsOf("dilations"));
  if (spec.padding == kExplicit && call.Has("pads")) {
    ABSL_ASSIGN_OR_RETURN(const Dims pads, call.IntsOf("pads"));
    ABSL_RETURN_IF_ERROR(
        CheckLength("pads", pads.size(), 2 * spec.window.size()));
    std::tie(spec.pads_begin, spec.pads_end) = Halves(pads);
  }
  return call.Add(std::move(spec), {call.input()});
}

// Turns row-major offsets into ones whose first spatial axis varies fastest.
Expr ColumnMajor(const Call& call, const Expr& offsets) {
  using enum ElementOp;
  const Dims shape = call.type().shape;
  const Dims strides = DenseStrides(shape);
  Expr result =
      call.Map(kSub, {offsets, call.MapWith(kRem, offsets, strides[1])});
  int64_t stride = 1;
  for (size_t axis = 2; axis < shape.size(); stride *= shape[axis++]) {
    const Expr position = call.MapWith(
        kRem, call.MapWith(kDiv, offsets, strides[axis]), shape[axis]);
    result = call.Map(kAdd, {result, call.MapWith(kMul, position, stride)});
  }
  return result;
}

absl::StatusOr<Values> MaxPool(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Value maxima, Pool(call, PoolKind::kMax));
  if (call.node().outputs.size() == 1) return Values{maxima};
  const Expr offsets = Pool(call, PoolKind::kArgMax);
  return Collect({maxima, call.Flag("storage_order")
                              ? ColumnMajor(call, offsets)
                              : offsets});
}

// As reductions, these take any number of spatial axes.
Expr GlobalPool(const Call& call, ReduceKind kind) {
  return call.Add(ReduceSpec{.kind = kind,
                             .axes = Sequence(2, call.type().rank()),
                             .keep_dims = true,
                             .noop_with_empty_axes = true},
                  {call.input()});
}

Expr GlobalLpPool(const Call& call) {
  Dims shape = call.type().shape;
  if (shape.size() < 2) return Invalid("X: needs a batch and a channel axis");
  const Expr rows = call.Reshape(
      call.input(), {shape[0], shape[1], Product(DimsView(shape).subspan(2))});
  std::fill(shape.begin() + 2, shape.end(), 1);
  return call.Reshape(
      call.Add(PoolSpec{.kind = PoolKind::kLp, .p = call.Real("p", 2)}, {rows}),
      std::move(shape));
}

constexpr Operator Reduction(std::string_view name,
                             Expr (*lower)(const Call&)) {
  return {name, 1, lower, "data axes?",
          "axes:ints keepdims:int noop_with_empty_axes:int"};
}

#define TENSORD_WINDOW                                       \
  "kernel_shape!ints strides:ints dilations:ints pads:ints " \
  "ceil_mode:int auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER "

constexpr std::string_view kArgAttributes =
    "axis:int keepdims:int select_last_index:int";

constexpr Operator kFamilyTable[] = {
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

absl::Span<const Operator> FamilyOperators() { return kFamilyTable; }

}  // namespace tensord::formats::onnx_format
