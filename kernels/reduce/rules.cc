// What the planner knows about reduce. See kernels/core/rules.h.

#include "kernels/reduce/reduce.h"

namespace tensord {

std::bitset<kMaxRank> ReducedAxes(const ReduceSpec& spec, int rank) {
  if (spec.axes.empty() && !spec.noop_with_empty_axes) return (1u << rank) - 1;
  std::bitset<kMaxRank> reduced;
  for (const int64_t axis : spec.axes) reduced.set(FromFront(axis, rank));
  return reduced;
}

Attributes AttributesOf(const ReduceSpec& spec) {
  const auto& [kind, axes, keep_dims, noop, last, quantization] = spec;
  Attributes all;
  all.Choice("kind", kind,
             "SUM MEAN MAX MIN PROD L1 L2 SUM_SQUARE LOG_SUM LOG_SUM_EXP ANY "
             "ALL ARG_MAX ARG_MIN");
  all.Ints("axes", axes).Flag("keep_dims", keep_dims);
  all.Flag("noop_with_empty_axes", noop).Flag("select_last_index", last);
  if (quantization) {
    all.Real("scale", quantization->scale)
        .Int("zero_point", quantization->zero_point);
  }
  return all;
}

bool CutToTile(ReduceSpec& spec, const Box& out, TileInputs& inputs) {
  Box& in = inputs.boxes[0];
  const auto reduced = ReducedAxes(spec, in.rank());
  for (int axis = 0, kept = 0; axis < in.rank(); ++axis) {
    if (!reduced[axis]) in.Follow(axis, out, kept);
    kept += !reduced[axis] || spec.keep_dims;
  }
  return true;
}

bool HoistOverTranspose(ReduceSpec& spec, DimsView perm,
                        const TensorType& input) {
  const auto reduced = ReducedAxes(spec, input.rank());
  spec.keep_dims = true;
  spec.axes.clear();
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (reduced[axis]) spec.axes.push_back(perm[axis]);
  }
  return true;
}

}  // namespace tensord
