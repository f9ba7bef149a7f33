#include "server/formats/common/movement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "kernels/copy/gather.h"
#include "kernels/copy/view.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/graph/ir/awaited.h"

namespace tensord::formats {
namespace {

// The number of steps from `begin` that stay short of `end`; saturates.
int64_t CountSteps(absl::int128 begin, absl::int128 end, absl::int128 step) {
  const absl::int128 count = (end - begin + step + (step > 0 ? -1 : 1)) / step;
  return static_cast<int64_t>(
      std::clamp<absl::int128>(count, 0, std::numeric_limits<int64_t>::max()));
}

absl::Status CheckLengths(std::string_view field, DimsView lengths) {
  if (std::ranges::none_of(lengths, [](int64_t n) { return n < 0; })) {
    return absl::OkStatus();
  }
  return Invalid(field, ": ", ToString(lengths), " has a negative entry");
}

// The axes of an image that is cut into blocks.
enum Part { kBatch, kChannel, kRow, kColumn, kRowInBlock, kColumnInBlock };

Expr MoveBlocks(const Emitter& emit, const Expr& x, const Blocks& blocks,
                bool to_space) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const int64_t size = blocks.size;
  if (type.rank() != 4 || size < 1) {
    return Invalid("block size: needs to be 1 or more and the rank 4, not ",
                   size, " and ", ToString(type));
  }
  const auto image = [&](Dims channel, Dims row, Dims column) {
    std::vector<Dims> axes = {{kBatch}, std::move(row), std::move(column)};
    axes.insert(axes.begin() + (blocks.channels_last ? 3 : 1),
                std::move(channel));
    return axes;
  };
  // The parts that make up each of the four axes, before and after.
  auto from = image({kChannel}, {kRow, kRowInBlock}, {kColumn, kColumnInBlock});
  auto to =
      image(blocks.pixel_major ? Dims{kRowInBlock, kColumnInBlock, kChannel}
                               : Dims{kChannel, kRowInBlock, kColumnInBlock},
            {kRow}, {kColumn});
  if (to_space) std::swap(from, to);

  Dims lengths(6, size), positions(6), parted;
  for (int axis = 0; axis < 4; ++axis) {
    const int64_t cells = Product(Dims(from[axis].size() - 1, size));
    if (type.shape[axis] % cells != 0) {
      return Invalid("block size: ", size, " does not divide axis ", axis,
                     " of ", ToString(type), " into whole blocks");
    }
    lengths[std::ranges::min(from[axis])] = type.shape[axis] / cells;
    for (const int64_t part : from[axis]) {
      positions[part] = std::ssize(parted);
      parted.push_back(lengths[part]);
    }
  }
  Dims perm, shape(4, 1);
  for (int axis = 0; axis < 4; ++axis) {
    for (const int64_t part : to[axis]) {
      perm.push_back(positions[part]);
      shape[axis] = SaturatingMul(shape[axis], lengths[part]);
    }
  }
  return emit.Reshape(emit.Add(TransposeSpec{perm}, {emit.Reshape(x, parted)}),
                      shape);
}

}  // namespace

// A long run is the sum of a column and a row, so that nothing large is
// allocated before the builder has checked its limits.
Expr Iota(const Emitter& emit, int64_t count) {
  constexpr int64_t kRow = 1024;
  if (count <= kRow) {
    return emit.builder().AddConstant(Constant::Of(Sequence(0, count)));
  }
  const int64_t rows = CeilDiv(count, kRow);
  const Expr starts = emit.MapWith(ElementOp::kMul, Iota(emit, rows), kRow);
  const Expr grid = emit.Map(
      ElementOp::kAdd, {emit.Reshape(starts, {rows, 1}), Iota(emit, kRow)});
  return emit.Add(ViewSpec{{count}, {1}}, {grid});
}

Expr ReshapeInferring(const Emitter& emit, const Expr& x, Dims shape) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const std::string given = ToString(shape);
    *open = 1;
    const int64_t known = std::ranges::min(shape) > 0 ? Product(shape) : 0;
    if (known == 0 || type.elements() % known != 0) {
      return Invalid("shape: no one length for the -1 of ", given, " fits ",
                     ToString(type));
    }
    *open = type.elements() / known;
  }
  return emit.Reshape(x, std::move(shape));
}

Expr Squeeze(const Emitter& emit, const Expr& x, DimsView axes) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(const Dims gone,
                        ResolveAxes("axes", axes, type.rank()));
  Dims shape;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (std::ranges::count(gone, axis) == 0) {
      shape.push_back(type.shape[axis]);
    } else if (type.shape[axis] != 1) {
      return Invalid("axes: axis ", axis, " of ", ToString(type),
                     " does not have length 1");
    }
  }
  return emit.Reshape(x, std::move(shape));
}

Expr SqueezeAll(const Emitter& emit, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, emit.TypeOf(x));
  Dims& shape = type.shape;
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return emit.Reshape(x, std::move(shape));
}

Expr Unsqueeze(const Emitter& emit, const Expr& x, DimsView axes) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(Dims added,
                        ResolveAxes("axes", axes, type.rank() + axes.size()));
  std::ranges::sort(added);
  for (const int64_t axis : added) {
    type.shape.insert(type.shape.begin() + axis, 1);
  }
  return emit.Reshape(x, std::move(type.shape));
}

Expr Expand(const Emitter& emit, const Expr& x, DimsView shape) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_RETURN_IF_ERROR(CheckLengths("shape", shape));
  const size_t rank = std::max(shape.size(), type.shape.size());
  const auto widened = [&](DimsView lengths) {
    Dims wide(rank - lengths.size(), 1);
    wide.insert(wide.end(), lengths.begin(), lengths.end());
    return wide;
  };
  const Dims from = widened(type.shape);
  ViewSpec view{widened(shape), DenseStrides(from)};
  for (size_t axis = 0; axis < rank; ++axis) {
    if (from[axis] == 1) {
      view.strides[axis] = 0;
    } else if (view.shape[axis] == 1) {
      view.shape[axis] = from[axis];
    } else if (view.shape[axis] != from[axis]) {
      return Invalid("shape: ", ToString(type), " does not broadcast to ",
                     ToString(shape));
    }
  }
  if (view.shape == from) return emit.Reshape(x, from);
  return emit.Add(std::move(view), {x});
}

Expr Tile(const Emitter& emit, const Expr& x, DimsView repeats) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_RETURN_IF_ERROR(CheckLength("repeats", repeats.size(), type.rank()));
  ABSL_RETURN_IF_ERROR(CheckLengths("repeats", repeats));
  const Dims strides = DenseStrides(type.shape);
  ViewSpec view;
  const auto add_axis = [&](int64_t length, int64_t stride) {
    if (length == 1) return;
    view.shape.push_back(length);
    view.strides.push_back(stride);
  };
  Dims shape;
  for (int axis = 0; axis < type.rank(); ++axis) {
    add_axis(repeats[axis], 0);
    add_axis(type.shape[axis], strides[axis]);
    shape.push_back(SaturatingMul(repeats[axis], type.shape[axis]));
  }
  if (shape == type.shape) return x;
  return emit.Reshape(emit.Add(std::move(view), {x}), std::move(shape));
}

Expr PadWith(const Emitter& emit, const Expr& x, PadSpec spec,
             const Expr& value) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const absl::StatusOr<Scalar> known = emit.OneScalar("value", value);
  if (!AwaitedValue(known.status())) {
    ABSL_ASSIGN_OR_RETURN(spec.value, known);
    return emit.Add(std::move(spec), {x});
  }
  // It is too costly to evaluate while planning, so a mask selects it.
  const Expr inside = emit.Add(
      spec, {Expand(emit, emit.Literal(1.0, DType::kBool), type.shape)});
  return emit.Map(ElementOp::kSelect,
                  {inside, emit.Add(spec, {x}),
                   emit.Cast(emit.Reshape(value, {}), type.dtype)});
}

Expr Slice(const Emitter& emit, const Expr& x,
           absl::Span<const AxisSlice> slices) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  Dims axes;
  for (const AxisSlice& slice : slices) axes.push_back(slice.axis);
  ABSL_ASSIGN_OR_RETURN(axes, ResolveAxes("axes", axes, type.rank()));

  const Dims dense = DenseStrides(type.shape);
  ViewSpec view{type.shape, dense};
  for (size_t i = 0; i < slices.size(); ++i) {
    const int64_t axis = axes[i], n = type.shape[axis], step = slices[i].step;
    if (step == 0) return Invalid("steps: the step of axis ", axis, " is 0");
    const int64_t least = step > 0 ? 0 : -1;
    const auto resolve = [&](int64_t bound) {
      return std::clamp(bound < 0 ? bound + n : bound, least, least + n);
    };
    const int64_t begin = resolve(slices[i].begin);
    view.shape[axis] = CountSteps(begin, resolve(slices[i].end), step);
    view.offset += begin * dense[axis];
    // A step that is never taken may be large enough to overflow.
    if (view.shape[axis] > 1) view.strides[axis] *= step;
  }
  if (view.shape == type.shape && view.strides == dense) return x;
  return emit.Add(std::move(view), {x});
}

absl::StatusOr<Values> Split(const Emitter& emit, const Expr& x, int64_t axis,
                             DimsView lengths) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, type.rank()));
  ABSL_RETURN_IF_ERROR(CheckLengths("split", lengths));
  Values pieces;
  int64_t end = 0;
  for (const int64_t length : lengths) {
    const int64_t begin = std::exchange(end, SaturatingAdd(end, length));
    ABSL_ASSIGN_OR_RETURN(pieces.emplace_back(),
                          Slice(emit, x, {{axis, begin, end}}));
  }
  if (end != type.shape[axis]) {
    return Invalid("split: ", ToString(lengths), " does not add up to axis ",
                   axis, " of ", ToString(type));
  }
  return pieces;
}

Expr Gather(const Emitter& emit, const Expr& x, const Expr& indices,
            int64_t axis, int64_t batch_dims) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(axis, ResolveAxis("axis", axis, type.rank()));
  ABSL_ASSIGN_OR_RETURN(const Value result,
                        emit.Add(GatherSpec{axis, batch_dims},
                                 {x, Unsqueeze(emit, indices, {-1})}));
  // The kernel checks too, but here a fault can show when the model loads.
  const std::optional<Constant> known = emit.builder().ConstantOf(*indices);
  if (!known || emit.builder().type(result).elements() == 0) return result;
  const int64_t length = type.shape[axis];
  for (int64_t i = 0; i < known->type().elements(); ++i) {
    const double index = ToDouble((*known)[i]);
    if (index < -length || index >= length) {
      return Invalid("indices: ", ToString((*known)[i]),
                     " is out of range for axis ", axis, " of length ", length);
    }
  }
  return result;
}

Expr DepthToSpace(const Emitter& emit, const Expr& x, const Blocks& blocks) {
  return MoveBlocks(emit, x, blocks, /*to_space=*/true);
}

Expr SpaceToDepth(const Emitter& emit, const Expr& x, const Blocks& blocks) {
  return MoveBlocks(emit, x, blocks, /*to_space=*/false);
}

Expr Range(const Emitter& emit, const Expr& start, const Expr& limit,
           const Expr& delta) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(start));
  const DType wide = IsFloat(type.dtype) ? DType::kFloat64 : DType::kInt64;
  ABSL_ASSIGN_OR_RETURN(const Scalar first,
                        emit.OneScalar("start", emit.Cast(start, wide)));
  ABSL_ASSIGN_OR_RETURN(const Scalar end,
                        emit.OneScalar("limit", emit.Cast(limit, wide)));
  ABSL_ASSIGN_OR_RETURN(const Scalar step,
                        emit.OneScalar("delta", emit.Cast(delta, wide)));
  const double steps = (ToDouble(end) - ToDouble(first)) / ToDouble(step);
  if (!std::isfinite(steps)) {
    return Invalid("delta: no number of steps of ", ToString(step),
                   " leads from ", ToString(first), " to ", ToString(end));
  }
  const int64_t count =
      IsFloat(wide)
          ? static_cast<int64_t>(std::clamp(std::ceil(steps), 0.0, 0x1p62))
          : CountSteps(std::get<int64_t>(first), std::get<int64_t>(end),
                       std::get<int64_t>(step));
  const Expr offsets =
      emit.MapWith(ElementOp::kMul, emit.Cast(Iota(emit, count), wide), step);
  return emit.Cast(emit.MapWith(ElementOp::kAdd, offsets, first), type.dtype);
}

}  // namespace tensord::formats
