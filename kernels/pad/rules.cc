// What the planner knows about pad. See kernels/core/rules.h.

#include <algorithm>
#include <utility>

#include "kernels/pad/pad.h"

namespace tensord {

PadSpec OnEveryAxis(const PadSpec& spec, int rank) {
  const auto spread = [&](DimsView amounts) {
    Dims all(rank, 0);
    for (int i = 0; i < std::ssize(amounts); ++i) {
      all[spec.axes.empty() ? i : FromFront(spec.axes[i], rank)] = amounts[i];
    }
    return all;
  };
  PadSpec whole = spec;
  whole.axes.clear();
  whole.begin = spread(spec.begin);
  whole.end = spread(spec.end);
  return whole;
}

Attributes AttributesOf(const PadSpec& spec) {
  const auto& [begin, end, axes, mode, value, repeat_mirror] = spec;
  Attributes all;
  all.Ints("begin", begin).Ints("end", end).Ints("axes", axes);
  all.Choice("mode", mode, "CONSTANT EDGE REFLECT SYMMETRIC WRAP");
  if (value) all.Text("value", ToString(*value));
  return all.Flag("repeat_mirror", repeat_mirror);
}

bool CutToTile(PadSpec& spec, const Box& out, TileInputs& inputs) {
  Box& in = inputs.boxes[0];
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
  inputs.variant = pad.begin;
  spec = std::move(pad);
  return true;
}

bool HoistOverTranspose(PadSpec& spec, DimsView perm, const TensorType& input) {
  const PadSpec late = OnEveryAxis(spec, input.rank());
  spec = late;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    spec.begin[perm[axis]] = late.begin[axis];
    spec.end[perm[axis]] = late.end[axis];
  }
  return true;
}

}  // namespace tensord
