#include "server/formats/common/conv_transpose.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"

namespace tensord::formats {
namespace {

Dims Joined(std::initializer_list<DimsView> parts) {
  Dims all;
  for (const DimsView part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

struct TransposedShapes {
  int64_t batch;
  Dims lengths;  // Of the input.
  Dims window;
  int64_t groups;
  int64_t depth;     // The channels of a group's input,
  int64_t features;  // and of its output.

  size_t axes() const { return window.size(); }
  int64_t taps() const { return Product(window); }
  int64_t outputs() const { return SaturatingMul(groups, features); }
  Dims patches() const {
    return Joined({{batch}, lengths, window, {outputs()}});
  }
};

absl::StatusOr<TransposedShapes> ShapesOf(const TensorType& input,
                                          const TensorType& filter,
                                          int64_t groups) {
  if (input.dtype != filter.dtype || !IsFloat(input.dtype)) {
    return Invalid("filter: ", filter.dtype, " and the input's ", input.dtype,
                   " must be one type of float");
  }
  const int axes = input.rank() - 2;
  if (axes < 1 || axes > OverlapAddSpec::kMaxAxes ||
      filter.rank() != input.rank()) {
    return Invalid("input: its rank ", input.rank(), " and the filter's ",
                   filter.rank(), " must agree, and be 3, 4 or 5");
  }
  const int64_t channels = filter.shape.front();
  if (input.shape.back() != channels) {
    return Invalid("input: has ", input.shape.back(),
                   " channels, but the filter takes ", channels);
  }
  if (groups < 1 || channels % groups != 0) {
    return Invalid("groups: ", groups, " does not divide the filter's ",
                   channels, " inputs");
  }
  return TransposedShapes{
      .batch = input.shape.front(),
      .lengths = Dims(input.shape.begin() + 1, input.shape.end() - 1),
      .window = Dims(filter.shape.begin() + 1, filter.shape.end() - 1),
      .groups = groups,
      .depth = channels / groups,
      .features = filter.shape.back()};
}

// Transposes the filter, seen as [groups, depth, taps, features].
Expr Regroup(const Emitter& emit, const Expr& filter, const TransposedShapes& s,
             Dims perm) {
  return emit.Add(
      TransposeSpec{std::move(perm)},
      {emit.Reshape(filter, {s.groups, s.depth, s.taps(), s.features})});
}

Expr MakePatches(const Emitter& emit, const Expr& x, const Expr& filter,
                 const TransposedShapes& s) {
  const int64_t pixels = s.batch * Product(s.lengths);
  if (s.depth == 1 && s.features == 1) {
    // Depthwise, so there is nothing to sum.
    const Expr scales = emit.Reshape(Regroup(emit, filter, s, {2, 0, 1, 3}),
                                     {s.taps(), s.groups});
    return emit.Map(ElementOp::kMul,
                    {emit.Reshape(x, {pixels, 1, s.groups}), scales});
  }
  const Expr pointwise = emit.Reshape(
      Regroup(emit, filter, s, {1, 0, 2, 3}),
      Joined({Dims(s.axes(), 1), {s.depth, s.taps() * s.outputs()}}));
  Expr patches =
      Conv(emit, x, pointwise, {.groups = s.groups}, ConvPadding::kExplicit);
  if (s.groups == 1) return patches;
  return emit.Add(
      TransposeSpec{{0, 2, 1, 3}},
      {emit.Reshape(patches, {pixels, s.groups, s.taps(), s.features})});
}

// Whether they cover the output with no gap, overlap or excess.
bool PatchesAbut(const OverlapAddSpec& placement, const TransposedShapes& s) {
  for (size_t i = 0; i < s.axes(); ++i) {
    if ((placement.strides[i] != s.window[i] && s.lengths[i] > 1) ||
        placement.dilations[i] != 1 || placement.pads_begin[i] != 0 ||
        placement.lengths[i] != s.lengths[i] * s.window[i]) {
      return false;
    }
  }
  return true;
}

// Puts each axis of the window after its axis of the input.
Expr Interleave(const Emitter& emit, const Expr& patches, int axes) {
  Dims perm = {0};
  for (int i = 1; i <= axes; ++i) perm.insert(perm.end(), {i, i + axes});
  perm.push_back(2 * axes + 1);
  return emit.Add(TransposeSpec{std::move(perm)}, {patches});
}

// At a stride of 1 it is a convolution with the flipped filter, which needs no
// memory for patches.
std::optional<ConvSpec> AsConvolution(const OverlapAddSpec& placement,
                                      const TransposedShapes& s) {
  ConvSpec spec{.dilations = placement.dilations, .groups = s.groups};
  for (size_t i = 0; i < s.axes(); ++i) {
    const int64_t margin = (s.window[i] - 1) * placement.dilations[i];
    const int64_t begin = margin - placement.pads_begin[i];
    const int64_t end = placement.lengths[i] + margin - s.lengths[i] - begin;
    if (placement.strides[i] != 1 || std::min(begin, end) < 0) {
      return std::nullopt;
    }
    spec.pads_begin.push_back(begin);
    spec.pads_end.push_back(end);
  }
  return spec;
}

Expr Flip(const Emitter& emit, const Expr& filter, const TransposedShapes& s) {
  const AxisSlice backwards = {.begin = -1, .end = -1 - s.taps(), .step = -1};
  return emit.Reshape(
      Slice(emit, Regroup(emit, filter, s, {2, 1, 0, 3}), {backwards}),
      Joined({s.window, {s.depth, s.outputs()}}));
}

}  // namespace

Expr ConvTranspose(const Emitter& emit, const Expr& x, const Expr& filter,
                   OverlapAddSpec placement, int64_t groups) {
  ABSL_ASSIGN_OR_RETURN(const TensorType input, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(const TensorType weights, emit.TypeOf(filter));
  ABSL_ASSIGN_OR_RETURN(const TransposedShapes s,
                        ShapesOf(input, weights, groups));
  const TensorType summed = {
      input.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32,
      s.patches()};
  ABSL_RETURN_IF_ERROR(Validate(summed));
  ABSL_ASSIGN_OR_RETURN(const InferredTypes result,
                        InferTypes(placement, {summed}));

  const bool abut = PatchesAbut(placement, s);
  if (auto spec = AsConvolution(placement, s); spec && !abut) {
    return Conv(emit, x, Flip(emit, filter, s), *std::move(spec),
                ConvPadding::kExplicit);
  }
  const Expr patches =
      emit.Reshape(MakePatches(emit, x, filter, s), summed.shape);
  if (abut) {
    return emit.Reshape(Interleave(emit, patches, input.rank() - 2),
                        result.outputs[0].shape);
  }
  return emit.Cast(
      emit.Add(std::move(placement), {emit.Cast(patches, summed.dtype)}),
      input.dtype);
}

}  // namespace tensord::formats
