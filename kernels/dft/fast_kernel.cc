#include <algorithm>
#include <memory>
#include <numbers>
#include <utility>

#include "kernels/core/stop_check.h"
#include "kernels/dft/kernels.h"
#include "kernels/dft/pass.h"

namespace tensord::dft {
namespace {

// A task transforms groups of signals, each as many as a pass takes at once.
template <typename T>
class FastKernel final : public Kernel {
 public:
  FastKernel(const Problem& problem, int threads)
      : Kernel("simd:dft"),
        problem_(problem),
        roots_(RootsOfUnity(problem.length)),
        radices_(Radices(problem.length)),
        loop_(ChoosePassLoop()),
        buffer_(RoundUp(2 * loop_.lanes * problem.length, 64 / sizeof(double))),
        grain_(loop_.lanes * GrainFor(2 * buffer_ * sizeof(double))),
        threads_(std::min<int64_t>(threads, CeilDiv(problem.signals, grain_))) {
  }

  int64_t scratch_bytes() const override {
    return threads_ * 2 * buffer_ * sizeof(double);
  }
  int64_t table_bytes() const override {
    return roots_.size() * sizeof(roots_[0]);
  }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(
        args.pool, problem_.signals, grain_,
        [&](int64_t begin, int64_t end, int thread) {
          double* buffers =
              reinterpret_cast<double*>(args.scratch) + thread * 2 * buffer_;
          StopCheck stop(args.pool);
          for (; begin < end && !stop.stopped(); begin += loop_.lanes) {
            Transform(
                args.input<T>() + begin * problem_.length * problem_.parts,
                std::min(loop_.lanes, end - begin), buffers,
                args.output<T>() + begin * problem_.bins * 2, stop);
          }
        });
  }

 private:
  void Transform(const T* in, int64_t signals, double* buffers, T* out,
                 StopCheck& stop) const {
    const int64_t lanes = loop_.lanes;
    double* from = buffers;
    double* to = buffers + buffer_;
    std::fill_n(from, buffer_, 0.0);
    const int64_t samples = problem_.length * problem_.parts;
    const int64_t step = 2 * lanes / problem_.parts;
    for (int64_t lane = 0; lane < signals; ++lane) {
      for (int64_t i = 0; i < samples; ++i) from[i * step + lane] = *in++;
    }
    int64_t stride = 1;
    for (const int64_t radix : radices_) {
      loop_.run(roots_, radix, stride, from, to, stop);
      if (stop.stopped()) return;
      stride *= radix;
      std::swap(from, to);
    }
    for (int64_t lane = 0; lane < signals; ++lane) {
      for (int64_t i = 0; i < 2 * problem_.bins; ++i) {
        *out++ = static_cast<T>(from[i * lanes + lane]);
      }
    }
  }

  Problem problem_;
  Roots roots_;
  Dims radices_;
  PassLoop loop_;
  int64_t buffer_;  // The elements in each of a thread's two.
  int64_t grain_;
  int64_t threads_;
};

}  // namespace

// A real signal's middle bin is real. Were it off by a rounding error, its
// phase could be -pi for pi. So the root -1 is exact, and the last radix is
// even if any is, which leaves that bin no other root but 1.

Roots RootsOfUnity(int64_t length) {
  Roots roots(length);
  for (int64_t j = 0; j < length; ++j) {
    roots[j] = std::polar(1.0, -2 * std::numbers::pi * j / length);
  }
  if (length % 2 == 0) roots[length / 2] = -1;
  return roots;
}

Dims Radices(int64_t length) {
  Dims radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int64_t factor = 2; length > 1; ++factor) {
    for (; length % factor == 0; length /= factor) radices.push_back(factor);
  }
  std::ranges::reverse(radices);
  return radices;
}

KernelPtr MakeFastKernel(const Problem& problem, int threads) {
  if (problem.dtype == DType::kFloat64) {
    return std::make_unique<FastKernel<double>>(problem, threads);
  }
  return std::make_unique<FastKernel<float>>(problem, threads);
}

}  // namespace tensord::dft
