#include "kernels/norm/layer_norm.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/core/stop_check.h"
#include "kernels/norm/checks.h"
#include "kernels/norm/loops.h"
#include "kernels/norm/moments.h"

namespace tensord {
namespace norm {
namespace {

DimsView RowShape(const LayerNormSpec& spec, const TensorType& x) {
  return DimsView(x.shape).subspan(FromFront(spec.axis, x.rank()));
}

// The scale or the bias, from `start` on.
template <typename T>
const T* OptionalInput(const KernelArgs& args, int index, int64_t start = 0) {
  return index < args.inputs.size() ? args.input<T>(index) + start : nullptr;
}

template <typename T>
class ReferenceLayerNorm final : public Kernel {
 public:
  ReferenceLayerNorm(const LayerNormSpec& spec, int64_t rows, int64_t width)
      : Kernel("reference:layer_norm"),
        spec_(spec),
        rows_(rows),
        width_(width) {}

  void Run(const KernelArgs& args) const override {
    const T* scale = OptionalInput<T>(args, 1);
    const T* bias = OptionalInput<T>(args, 2);
    StopCheck stop(args.pool);
    for (int64_t row = 0; row < rows_ && !stop.stopped(); ++row) {
      const T* x = args.input<T>() + row * width_;
      T* y = args.output<T>() + row * width_;
      double sum = 0, squares = 0;
      for (int64_t i = 0; i < width_ && !stop.After(1); ++i) sum += x[i];
      const double mean = spec_.rms ? 0 : sum / width_;
      for (int64_t i = 0; i < width_ && !stop.After(1); ++i) {
        squares += (x[i] - mean) * (x[i] - mean);
      }
      const double deviation = std::sqrt(squares / width_ + spec_.epsilon);
      for (int64_t i = 0; i < width_ && !stop.After(1); ++i) {
        y[i] = (x[i] - mean) / deviation * (scale ? scale[i] : 1) +
               (bias ? bias[i] : 0);
      }
    }
  }

 private:
  LayerNormSpec spec_;
  int64_t rows_;
  int64_t width_;
};

class SimdLayerNorm final : public Kernel {
 public:
  SimdLayerNorm(const LayerNormSpec& spec, int64_t rows, int64_t width)
      : Kernel("simd:layer_norm"), spec_(spec), rows_(rows), width_(width) {}

  void Run(const KernelArgs& args) const override {
    const int64_t step = std::clamp<int64_t>(kPiece / width_, 1, kMaxRows);
    ParallelRanges(args.pool, rows_, GrainFor(2 * sizeof(float) * width_),
                   [&](int64_t row, int64_t end, int) {
                     StopCheck stop(args.pool);
                     for (; row < end && !stop.stopped(); row += step) {
                       Normalize(args, row, std::min(step, end - row), stop);
                     }
                   });
  }

 private:
  // A loop takes several short rows, so that one's sum need not wait for
  // another's, or a piece of a long one, so that float32 sums stay accurate.
  static constexpr int64_t kPiece = 2048;
  static constexpr int64_t kMaxRows = 8;

  void Normalize(const KernelArgs& args, int64_t first, int64_t count,
                 StopCheck& stop) const {
    const int64_t start = first * width_;
    const auto for_each_piece = [&](auto body) {
      for (int64_t at = 0; at < width_; at += kPiece) {
        const int64_t width = std::min(kPiece, width_ - at);
        if (stop.After(count * width)) return;
        body(Rows{args.input<float>() + start + at, count * width, width}, at);
      }
    };
    Statistics all[kMaxRows];
    const absl::Span<Statistics> rows(all, count);
    if (!spec_.rms) {
      for_each_piece([&](const Rows& piece, int64_t) { SumRows(piece, all); });
      for (Statistics& row : rows) {
        row = {.pivot = static_cast<float>(row.sum / width_)};
      }
    }
    for_each_piece(
        [&](const Rows& piece, int64_t) { SumRowDeviations(piece, all); });
    for (Statistics& row : rows) {
      const Moments moments =
          Moments::Around(0, width_, spec_.rms ? 0 : row.sum, row.squares);
      row.factor = moments.InverseDeviation(spec_.epsilon);
      row.offset = -moments.mean * row.factor;
    }
    for_each_piece([&](const Rows& piece, int64_t at) {
      NormalizeRows(piece, all, OptionalInput<float>(args, 1, at),
                    OptionalInput<float>(args, 2, at),
                    args.output<float>() + start + at);
    });
  }

  LayerNormSpec spec_;
  int64_t rows_;
  int64_t width_;
};

}  // namespace
}  // namespace norm

absl::StatusOr<InferredTypes> InferTypes(const LayerNormSpec& spec,
                                         TensorTypes inputs) {
  ABSL_RETURN_IF_ERROR(norm::CheckInputs(inputs, 1));
  const TensorType& x = inputs[0];
  ABSL_RETURN_IF_ERROR(ResolveAxis("axis", spec.axis, x.rank()).status());
  const DimsView row = norm::RowShape(spec, x);
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i].elements() == Product(row)) continue;
    return Invalid(norm::kInputNames[i], ": ", ToString(inputs[i]),
                   " does not match rows of shape ", ToString(row));
  }
  return InferredTypes{.outputs = {x}};
}

KernelPtr MakeKernel(const LayerNormSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const int64_t width = Product(norm::RowShape(spec, inputs[0]));
  const int64_t rows = inputs[0].elements() / width;
  if (inputs[0].dtype == DType::kFloat64) {
    return std::make_unique<norm::ReferenceLayerNorm<double>>(spec, rows,
                                                              width);
  }
  if (options.backend == Backend::kReference) {
    return std::make_unique<norm::ReferenceLayerNorm<float>>(spec, rows, width);
  }
  return std::make_unique<norm::SimdLayerNorm>(spec, rows, width);
}

Attributes AttributesOf(const LayerNormSpec& spec) {
  const auto& [axis, epsilon, rms] = spec;
  return Attributes()
      .Int("axis", axis)
      .Real("epsilon", epsilon)
      .Flag("rms", rms);
}

bool CutToTile(LayerNormSpec& spec, const Box& out, TileInputs& inputs) {
  inputs.boxes[0] = out;
  for (int axis = FromFront(spec.axis, out.rank()); axis < out.rank(); ++axis) {
    if (out.Cuts(axis)) return false;
  }
  return true;
}

bool SpansOneRow(const LayerNormSpec& spec, const TensorType& x,
                 DimsView shape) {
  if (shape.size() > x.shape.size()) return false;
  Dims given(x.shape.size() - shape.size(), 1), row = x.shape;
  given.insert(given.end(), shape.begin(), shape.end());
  std::fill_n(row.begin(), FromFront(spec.axis, x.rank()), 1);
  return given == row;
}

}  // namespace tensord
