// Sorts each set in full.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "kernels/core/scalar.h"
#include "kernels/core/stop_check.h"
#include "kernels/top_k/implementations.h"
#include "kernels/top_k/sort.h"

namespace tensord::top_k {
namespace {

struct Entry {
  Scalar value;
  int64_t index;
};

bool IsLess(const Scalar& a, const Scalar& b) {
  return a < b || (std::isnan(ToDouble(b)) && !std::isnan(ToDouble(a)));
}

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:top_k"), problem_(problem) {}

  int64_t scratch_bytes() const override {
    return problem_.extent.length * sizeof(Entry);
  }

  void Run(const KernelArgs& args) const override {
    const auto [outer, length, inner] = problem_.extent;
    const int width = Width(problem_.dtype);
    auto* const entries = reinterpret_cast<Entry*>(args.scratch);
    StopCheck stop(args.pool);
    for (int64_t set = 0; set < outer * inner; ++set) {
      const auto element = [&](int64_t i) {
        return args.input() +
               (problem_.extent.StartOf(set) + i * inner) * width;
      };
      for (int64_t i = 0; i < length; ++i) {
        if (stop.After(1)) return;
        entries[i] = {LoadScalar(problem_.dtype, element(i)), i};
      }
      const auto is_better = [&](const Entry& a, const Entry& b) {
        if (IsLess(b.value, a.value)) return problem_.largest;
        if (IsLess(a.value, b.value)) return !problem_.largest;
        return a.index < b.index;
      };
      Sort(absl::MakeSpan(entries, length), is_better, stop);
      for (int64_t i = 0; i < problem_.k; ++i) {
        if (stop.After(1)) return;
        const int64_t to = problem_.results().StartOf(set) + i * inner;
        std::memcpy(args.output() + to * width, element(entries[i].index),
                    width);
        args.output<int64_t>(1)[to] = entries[i].index;
      }
    }
  }

 private:
  Problem problem_;
};

}  // namespace

KernelPtr MakeReferenceKernel(const Problem& problem) {
  return std::make_unique<ReferenceKernel>(problem);
}

}  // namespace tensord::top_k
