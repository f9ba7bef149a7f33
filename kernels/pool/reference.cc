#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"
#include "kernels/pool/implementations.h"

namespace tensord::pool {
namespace {

// The input elements that make one output.
class Window {
 public:
  Window(const Problem& problem, int64_t output, StopCheck& stop)
      : stop_(stop), first_(output % problem.inner) {
    output /= problem.inner;
    int64_t pitch = problem.inner;
    for (size_t i = problem.axes.size(); i-- > 0;) {
      const WindowAxis& axis = problem.axes[i];
      const Taps taps = axis.TapsOf(output % axis.outputs);
      first_ += taps.first * pitch;
      counts_[i] = taps.count;
      steps_[i] = taps.count > 1 ? axis.dilation * pitch : 0;
      divisor_ = SaturatingMul(divisor_, axis.Divisor(output % axis.outputs));
      output /= axis.outputs;
      pitch *= axis.length;
    }
    first_ += output * pitch;
  }

  int64_t first() const { return first_; }
  int64_t size() const { return counts_[0] * counts_[1] * counts_[2]; }
  int64_t divisor() const { return divisor_; }

  // Visits their offsets in ascending order, until told to stop.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (int64_t i = 0; i < counts_[0]; ++i) {
      for (int64_t j = 0; j < counts_[1]; ++j) {
        for (int64_t k = 0; k < counts_[2]; ++k) {
          if (stop_.After(1)) return;
          visit(first_ + i * steps_[0] + j * steps_[1] + k * steps_[2]);
        }
      }
    }
  }

 private:
  StopCheck& stop_;
  int64_t first_;
  std::array<int64_t, 3> counts_ = {1, 1, 1};
  std::array<int64_t, 3> steps_ = {};
  int64_t divisor_ = 1;
};

// Whether `a` is the greater, with NaN greatest of all.
template <typename T>
bool Beats(T a, T b) {
  if constexpr (AnyFloat<T>) {
    return !std::isnan(ToDouble(b)) && !(ToDouble(a) <= ToDouble(b));
  } else {
    return a > b;
  }
}

template <typename T>
int64_t ArgMax(const Problem& problem, const Window& window, const T* in) {
  const bool is_bool = problem.dtype == DType::kBool;
  int64_t best = window.first();
  window.ForEach([&](int64_t at) {
    if (is_bool && ToDouble(in[best]) != 0) return;
    if (Beats(in[at], in[best])) best = at;
  });
  return best;
}

template <typename T>
T Average(const Problem& problem, const Window& window, const T* in) {
  if constexpr (AnyFloat<T>) {
    long double sum = 0;
    window.ForEach([&](int64_t at) { sum += ToDouble(in[at]); });
    return RoundTo<T>(sum / window.divisor());
  } else {
    const __int128_t divisor = window.divisor();
    __int128_t sum = (divisor - window.size()) * problem.padding_value;
    window.ForEach([&](int64_t at) { sum += in[at]; });
    return static_cast<T>((2 * sum + (sum < 0 ? -divisor : divisor)) /
                          (2 * divisor));
  }
}

// LP and RMS. Scaling by the largest magnitude keeps any power in range.
template <AnyFloat T>
T Norm(const Problem& problem, const Window& window, const T* in) {
  double largest = 0;
  window.ForEach([&](int64_t at) {
    const double magnitude = std::abs(ToDouble(in[at]));
    if (Beats(magnitude, largest)) largest = magnitude;
  });
  if (largest == 0 || !std::isfinite(largest)) return RoundTo<T>(largest);

  const double p = problem.power;
  long double sum = 0;
  window.ForEach([&](int64_t at) {
    const double magnitude = std::abs(ToDouble(in[at]));
    const double ratio = magnitude / largest;
    if (p < 1) {
      // The ratio could underflow although its root matters.
      sum += std::pow(magnitude, p) / std::pow(largest, p);
    } else {
      sum += p == 1 ? ratio : p == 2 ? ratio * ratio : std::pow(ratio, p);
    }
  });
  if (problem.kind == PoolKind::kRms) sum /= window.divisor();
  return RoundTo<T>(largest * (p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p)));
}

template <typename T>
T Pool(const Problem& problem, const Window& window, const T* in) {
  if (problem.kind == PoolKind::kAverage) return Average(problem, window, in);
  if constexpr (AnyFloat<T>) {
    if (problem.kind != PoolKind::kMax) return Norm(problem, window, in);
  }
  return in[ArgMax(problem, window, in)];
}

template <typename T>
T Clamp(T value, Bounds bounds) {
  const auto [low, high] = bounds.As<T>();
  if (std::isnan(ToDouble(value))) return value;
  return Beats(low, value) ? low : Beats(value, high) ? high : value;
}

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:pool"), problem_(problem) {}

  void Run(const KernelArgs& args) const override {
    const int64_t bytes = SaturatingMul(problem_.max_taps(), sizeof(double));
    ParallelRanges(args.pool, problem_.output_elements(), GrainFor(bytes),
                   [&](int64_t begin, int64_t end, int) {
                     VisitDType(problem_.dtype, [&]<typename T>() {
                       StopCheck stop(args.pool);
                       for (int64_t i = begin; i < end && !stop.stopped();
                            ++i) {
                         Write<T>(args, i, stop);
                       }
                     });
                   });
  }

 private:
  template <typename T>
  void Write(const KernelArgs& args, int64_t output, StopCheck& stop) const {
    const Window window(problem_, output, stop);
    const T* const in = args.input<T>();
    if (problem_.kind == PoolKind::kArgMax) {
      args.output<int64_t>()[output] = ArgMax(problem_, window, in);
      return;
    }
    const T value = Pool(problem_, window, in);
    args.output<T>()[output] =
        problem_.bounds ? Clamp(value, *problem_.bounds) : value;
  }

  Problem problem_;
};

}  // namespace

KernelPtr MakeReference(const Problem& problem) {
  return std::make_unique<ReferenceKernel>(problem);
}

}  // namespace tensord::pool
