#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/core/element.h"
#include "kernels/resize/kernels.h"

namespace tensord::resize {
namespace {

constexpr int64_t kRowsPerPoll = 1024;

// Positions [begin, end) of an axis lie within the input.
struct Inside {
  int64_t begin;
  int64_t end;
  int64_t length;
  int64_t stride;
};

class ExtrapolatingKernel final : public Kernel {
 public:
  ExtrapolatingKernel(KernelPtr kernel, std::vector<Inside> axes,
                      const Problem& problem)
      : Kernel(kernel->name()),
        kernel_(std::move(kernel)),
        axes_(std::move(axes)),
        width_(Width(problem.to)),
        fill_(problem.fill) {}

  int64_t scratch_bytes() const override { return kernel_->scratch_bytes(); }
  int64_t table_bytes() const override { return kernel_->table_bytes(); }

  void Run(const KernelArgs& args) const override {
    kernel_->Run(args);
    VisitWidth(width_, [&]<typename T>() {
      T value;
      std::memcpy(&value, fill_.data(), sizeof(T));
      Fill(args.pool, axes_, value, args.output<T>());
    });
  }

 private:
  template <typename T>
  static void Fill(const ThreadPool& pool, absl::Span<const Inside> axes,
                   T value, T* out) {
    const auto [begin, end, length, stride] = axes.front();
    std::fill(out, out + begin * stride, value);
    for (int64_t x = begin; axes.size() > 1 && x < end; ++x) {
      if ((x - begin) % kRowsPerPoll == 0 && pool.stop_requested()) return;
      Fill(pool, axes.subspan(1), value, out + x * stride);
    }
    std::fill(out + end * stride, out + length * stride, value);
  }

  KernelPtr kernel_;
  std::vector<Inside> axes_;  // Up to the last that has a position outside.
  int width_;
  std::array<std::byte, 8> fill_;
};

}  // namespace

KernelPtr WithExtrapolation(KernelPtr kernel, const Problem& problem) {
  std::vector<Inside> axes;
  int64_t stride = 1;
  for (int i = std::ssize(problem.axes) - 1; i >= 0; --i) {
    const SamplingAxis& axis = problem.axes[i];
    int64_t begin = 0;
    int64_t end = axis.out();
    while (begin < end && axis.Outside(begin)) ++begin;
    while (begin < end && axis.Outside(end - 1)) --end;
    if (!axes.empty() || end - begin < axis.out()) {
      axes.insert(axes.begin(), {begin, end, axis.out(), stride});
    }
    stride *= axis.out();
  }
  if (axes.empty()) return kernel;
  return std::make_unique<ExtrapolatingKernel>(std::move(kernel),
                                               std::move(axes), problem);
}

}  // namespace tensord::resize
