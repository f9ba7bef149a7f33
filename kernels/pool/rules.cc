// What the planner knows about pool. See kernels/core/rules.h.

#include <algorithm>
#include <utility>

#include "kernels/pool/axis.h"
#include "kernels/pool/pool.h"

namespace tensord {

Attributes AttributesOf(const PoolSpec& spec) {
  const auto& [kind, layout, window, strides, dilations, padding, pads_begin,
               pads_end, ceil_mode, count_padding, p, activation, output_size] =
      spec;
  Attributes all;
  all.Choice("kind", kind, "MAX AVERAGE LP RMS ARG_MAX");
  all.Choice("layout", layout, "CHANNELS_FIRST CHANNELS_LAST");
  all.Ints("window", window).Ints("strides", strides);
  all.Ints("dilations", dilations).Ints("output_size", output_size);
  all.Choice("padding", padding, "EXPLICIT VALID SAME_UPPER SAME_LOWER");
  all.Ints("pads_begin", pads_begin).Ints("pads_end", pads_end);
  all.Flag("ceil_mode", ceil_mode).Flag("count_padding", count_padding);
  if (p) all.Real("p", *p);
  return all.Choice("activation", activation, "NONE RELU RELU1 RELU6");
}

bool CutToTile(PoolSpec& spec, const Box& out, TileInputs& inputs) {
  if (spec.kind == PoolKind::kArgMax) {
    return false;  // Counts from the start.
  }
  Box& in = inputs.boxes[0];
  const int first = spec.layout == PoolLayout::kChannelsFirst ? 2 : 1;
  const int count = out.rank() - 2;
  bool cuts_windows = false;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis >= first && axis < first + count) {
      cuts_windows |= out.Cuts(axis);
    } else {
      in.Follow(axis, out, axis);
    }
  }
  if (!cuts_windows) return true;
  if (spec.ceil_mode || !spec.output_size.empty()) return false;

  const pool::WindowAxes axes =
      *pool::ResolveAxes(spec, DimsView(in.whole).subspan(first, count));
  PoolSpec cut = spec;
  cut.padding = PoolPadding::kExplicit;
  cut.window = cut.pads_begin = cut.pads_end = Dims(count);
  for (int i = 0; i < count; ++i) {
    const pool::WindowAxis& windows = axes[i];
    const int axis = first + i;
    const int64_t from = windows.Start(out.begin[axis]);
    const int64_t to = windows.Start(out.end(axis) - 1) + windows.reach();
    if (out.Cuts(axis)) {
      // Neighbours both need the overlap, which may add a quarter at most.
      const int64_t overlap = windows.reach() - windows.stride;
      if (overlap > out.shape[axis] * windows.stride / 4) return false;
      in.Set(axis, std::max<int64_t>(from, 0), std::min(to, windows.length));
    }
    cut.window[i] = windows.window;
    cut.pads_begin[i] = std::max<int64_t>(-from, 0);
    cut.pads_end[i] = std::max<int64_t>(to - windows.length, 0);
  }
  inputs.variant = cut.pads_begin;
  spec = std::move(cut);
  return true;
}

// Only a transpose that brings the channels to the front.
bool HoistOverTranspose(PoolSpec& spec, DimsView perm, const TensorType&) {
  if (spec.kind == PoolKind::kArgMax ||
      spec.layout != PoolLayout::kChannelsFirst || perm[0] != 0 ||
      perm[1] != std::ssize(perm) - 1 ||
      !std::ranges::is_sorted(perm.subspan(2))) {
    return false;
  }
  spec.layout = PoolLayout::kChannelsLast;
  return true;
}

}  // namespace tensord
