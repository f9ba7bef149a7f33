#include "kernels/pad/reference.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "kernels/core/stop_check.h"

namespace tensord::pad {
namespace {

int64_t Modulo(absl::int128 value, int64_t period) {
  return static_cast<int64_t>((value % period + period) % period);
}

class Reference final : public Kernel {
 public:
  explicit Reference(Problem problem)
      : Kernel("reference:pad"), problem_(std::move(problem)) {}

  void Run(const KernelArgs& args) const override {
    const int width = problem_.width;
    const int64_t elements = Product(problem_.output);
    StopCheck stop(args.pool);
    for (int64_t to = 0; to < elements && !stop.After(1); ++to) {
      const std::optional<int64_t> from = SourceOf(to);
      std::memcpy(args.output() + to * width,
                  from ? args.input() + *from * width : problem_.fill.data(),
                  width);
    }
  }

 private:
  // The input element that output element `index` copies, unless it is filled.
  std::optional<int64_t> SourceOf(int64_t index) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t axis = problem_.output.size(); axis-- > 0;) {
      const std::optional<int64_t> position =
          SourceOn(axis, index % problem_.output[axis]);
      if (!position) return std::nullopt;
      source += *position * stride;
      stride *= problem_.input[axis];
      index /= problem_.output[axis];
    }
    return source;
  }

  std::optional<int64_t> SourceOn(size_t axis, int64_t position) const {
    const int64_t n = problem_.input[axis];
    const absl::int128 at = absl::int128(position) - problem_.begin[axis];
    if (at >= 0 && at < n) return static_cast<int64_t>(at);
    switch (problem_.mode) {
      case PadMode::kConstant:
        break;
      case PadMode::kEdge:
        return at < 0 ? 0 : n - 1;
      case PadMode::kReflect: {
        const int64_t phase = n == 1 ? 0 : Modulo(at, 2 * n - 2);
        return std::min(phase, 2 * n - 2 - phase);
      }
      case PadMode::kSymmetric: {
        const int64_t phase = Modulo(at, 2 * n);
        return std::min(phase, 2 * n - 1 - phase);
      }
      case PadMode::kWrap: {
        const int64_t first = std::max<int64_t>(-problem_.begin[axis], 0);
        const int64_t last = n + std::min<int64_t>(problem_.end[axis], 0);
        return first + Modulo(at - first, last - first);
      }
    }
    return std::nullopt;
  }

  Problem problem_;
};

}  // namespace

KernelPtr MakeReference(Problem problem) {
  return std::make_unique<Reference>(std::move(problem));
}

}  // namespace tensord::pad
