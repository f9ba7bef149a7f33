#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/onednn/primitive.h"
#include "kernels/pool/implementations.h"

namespace tensord::pool {
namespace {

// oneDNN adds up a window's cells one after another, and this many roundings
// stay within the promised 1e-5.
constexpr int64_t kMaxCells = 128;

// It also takes a row of windows in one task, which cannot be stopped. This
// many additions take it a few tens of milliseconds.
constexpr int64_t kMaxRowWork = 1 << 29;

class OnednnKernel final : public Kernel {
 public:
  explicit OnednnKernel(onednn::Primitive primitive)
      : Kernel(primitive.name()), primitive_(std::move(primitive)) {}

  int64_t scratch_bytes() const override { return primitive_.scratch_bytes(); }

  void Run(const KernelArgs& args) const override {
    primitive_.Run(args.input(), args.output(), args.scratch, args.pool);
  }

 private:
  onednn::Primitive primitive_;
};

// How far the last window reaches past the input.
int64_t Overhang(const WindowAxis& axis) {
  return std::max<int64_t>(
      axis.Start(axis.outputs - 1) + axis.reach() - axis.length, 0);
}

// oneDNN's float maxima lose NaN, and its integer averages round to even.
std::optional<onednn::PoolingKind> ExactKind(const Problem& problem) {
  if (problem.kind == PoolKind::kMax &&
      (problem.dtype == DType::kUint8 || problem.dtype == DType::kInt8)) {
    return onednn::PoolingKind::kMax;
  }
  if (problem.kind != PoolKind::kAverage || problem.dtype != DType::kFloat32) {
    return std::nullopt;
  }
  if (std::ranges::none_of(problem.axes, &WindowAxis::count_padding)) {
    return onednn::PoolingKind::kAverage;
  }
  // It would count what `ceil_mode` overhangs.
  for (const WindowAxis& axis : problem.axes) {
    if (Overhang(axis) > axis.pad_end) return std::nullopt;
  }
  return onednn::PoolingKind::kAverageWithPadding;
}

// `length` picks the input or the output.
onednn::View ChannelsLast(const Problem& problem,
                          int64_t WindowAxis::* length) {
  Dims shape = {problem.outer};
  for (const WindowAxis& axis : problem.axes) shape.push_back(axis.*length);
  shape.push_back(problem.inner);
  onednn::View view = onednn::View::Dense(problem.dtype, shape);
  for (Dims* dims : {&view.shape, &view.strides}) {
    std::rotate(dims->begin() + 1, dims->end() - 1, dims->end());
  }
  return view;
}

}  // namespace

KernelPtr MakeOnednn(const Problem& problem, int threads) {
  const std::optional<onednn::PoolingKind> kind = ExactKind(problem);
  // Its generated code has 32-bit offsets.
  const int64_t bytes = SaturatingMul(
      std::max(problem.input_elements(), problem.output_elements()),
      Width(problem.dtype));
  if (!kind || problem.bounds || problem.window_cells() > kMaxCells ||
      bytes > std::numeric_limits<int32_t>::max() / 16) {
    return nullptr;
  }
  const int64_t row = problem.axes.back().outputs * RoundUp(problem.inner, 8);
  if (row * problem.window_cells() > kMaxRowWork) return nullptr;

  onednn::Window window;
  for (const WindowAxis& axis : problem.axes) {
    if (axis.adaptive || axis.dilation != 1 || axis.window > axis.length) {
      return nullptr;
    }
    window.lengths.push_back(axis.window);
    window.strides.push_back(axis.stride);
    window.pads_begin.push_back(axis.pad_begin);
    window.pads_end.push_back(Overhang(axis));
  }
  std::optional<onednn::Primitive> primitive = onednn::Primitive::Pooling(
      *kind, ChannelsLast(problem, &WindowAxis::length),
      ChannelsLast(problem, &WindowAxis::outputs), window, threads);
  if (!primitive) return nullptr;

  KernelPtr kernel = std::make_unique<OnednnKernel>(*std::move(primitive));
  if (problem.kind == PoolKind::kMax) return kernel;
  return GuardRange(problem, std::move(kernel), MakeReference(problem));
}

}  // namespace tensord::pool
