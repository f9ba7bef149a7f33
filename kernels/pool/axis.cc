#include "kernels/pool/axis.h"

namespace tensord::pool {
namespace {

Range AdaptiveWindow(const WindowAxis& axis, int64_t output) {
  const auto [cells, windows, phase] = axis.pace;
  const __uint128_t scaled = static_cast<__uint128_t>(output) * cells + phase;
  return {static_cast<int64_t>(scaled / windows),
          static_cast<int64_t>((scaled + cells + windows - 1) / windows)};
}

// How many of a window's cells lie within `distance` of its start.
int64_t CellsWithin(const WindowAxis& axis, int64_t distance) {
  if (distance <= 0) return 0;
  if (distance >= axis.reach()) return axis.window;
  return axis.dilation == 1 ? distance : CeilDiv(distance, axis.dilation);
}

// How many windows end by `position`.
int64_t WindowsBefore(const WindowAxis& axis, int64_t position) {
  const int64_t room = axis.pad_begin + position - axis.reach();
  return room < 0 ? 0 : std::min(axis.outputs, room / axis.stride + 1);
}

}  // namespace

Taps WindowAxis::TapsOf(int64_t output) const {
  if (adaptive) {
    const Range cells = AdaptiveWindow(*this, output);
    return {cells.begin, cells.size()};
  }
  const int64_t start = Start(output);
  const int64_t skipped = CellsWithin(*this, -start);
  return {start + skipped * dilation,
          CellsWithin(*this, length - start) - skipped};
}

Range WindowAxis::InputsOf(Range range) const {
  if (adaptive) {
    return {AdaptiveWindow(*this, range.begin).begin,
            AdaptiveWindow(*this, range.end - 1).end};
  }
  return {std::max<int64_t>(Start(range.begin), 0),
          std::min(Start(range.end - 1) + reach(), length)};
}

WindowAxis WindowAxis::Slice(Range range) const {
  const Range inputs = InputsOf(range);
  WindowAxis slice = *this;
  slice.length = inputs.size();
  slice.outputs = range.size();
  if (adaptive) {
    slice.pace.phase = static_cast<int64_t>(
        (static_cast<__uint128_t>(range.begin) * pace.cells + pace.phase) %
        pace.windows);
  } else {
    slice.pad_begin = inputs.begin - Start(range.begin);
    slice.pad_end =
        std::min(Start(range.end - 1) + reach() - inputs.end, pad_end);
  }
  return slice;
}

int64_t WindowAxis::Divisor(int64_t output) const {
  if (!count_padding) return TapsOf(output).count;
  return CellsWithin(*this, length + pad_end - Start(output));
}

Range WindowAxis::Interior() const {
  if (adaptive) return {};
  const int64_t end = WindowsBefore(*this, length);
  return {std::min(CeilDiv(pad_begin, stride), end), end};
}

Range WindowAxis::Steady() const {
  if (!count_padding) return Interior();
  return {0, WindowsBefore(*this, length + pad_end)};
}

}  // namespace tensord::pool
