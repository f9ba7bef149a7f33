#include "kernels/nonzero/nonzero.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "base/status.h"
#include "kernels/core/stop_check.h"

namespace tensord {
namespace {

class ReferenceNonZero final : public Kernel {
 public:
  ReferenceNonZero(Dims shape, int64_t count)
      : Kernel("reference:nonzero"), shape_(std::move(shape)), count_(count) {}

  void Run(const KernelArgs& args) const override {
    int64_t* out = args.output<int64_t>();
    std::fill_n(out, shape_.size() * count_, 0);
    StopCheck stop(args.pool);
    const int64_t elements = Product(shape_);
    for (int64_t i = 0, found = 0; i < elements && found < count_; ++i) {
      if (stop.After(1)) return;
      if (args.input<uint8_t>()[i] == 0) continue;
      int64_t rest = i;
      for (int64_t axis = std::ssize(shape_) - 1; axis >= 0; --axis) {
        out[axis * count_ + found] = rest % shape_[axis];
        rest /= shape_[axis];
      }
      ++found;
    }
  }

 private:
  const Dims shape_;
  const int64_t count_;
};

class ScanningNonZero final : public Kernel {
 public:
  ScanningNonZero(Dims shape, int64_t count)
      : Kernel("simd:nonzero"), shape_(std::move(shape)), count_(count) {}

  void Run(const KernelArgs& args) const override {
    const uint8_t* mask = args.input<uint8_t>();
    int64_t* out = args.output<int64_t>();
    Position position = {};
    int64_t offset = 0;  // Of `position`.
    int64_t found = 0;
    StopCheck stop(args.pool);
    stop.ForEachRange(Product(shape_), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = NextTrue(mask, begin, end); i < end && found < count_;
           i = NextTrue(mask, i + 1, end)) {
        Advance(i - offset, position);
        offset = i;
        for (size_t axis = 0; axis < shape_.size(); ++axis) {
          out[axis * count_ + found] = position[axis];
        }
        ++found;
      }
    });
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      std::fill_n(out + axis * count_ + found, count_ - found, 0);
    }
  }

 private:
  using Position = std::array<int64_t, kMaxRank>;

  // Returns `end` if there is none.
  static int64_t NextTrue(const uint8_t* mask, int64_t i, int64_t end) {
    for (uint64_t word; i + 8 <= end; i += 8) {
      std::memcpy(&word, mask + i, 8);
      if (word != 0) break;
    }
    while (i < end && mask[i] == 0) ++i;
    return i;
  }

  // Moves `step` elements on, and divides only where it leaves a row.
  void Advance(int64_t step, Position& position) const {
    for (size_t axis = shape_.size() - 1;; --axis) {
      position[axis] += step;
      if (position[axis] < shape_[axis]) return;
      step = position[axis] / shape_[axis];
      position[axis] %= shape_[axis];
    }
  }

  const Dims shape_;
  const int64_t count_;
};

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const NonZeroSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& mask = inputs[0];
  if (mask.dtype != DType::kBool) {
    return Invalid("input: ", ToString(mask), " is not BOOL");
  }
  if (spec.count < 0 || spec.count > mask.elements()) {
    return Invalid("count: ", spec.count, " must be from 0 to ",
                   mask.elements(), ", the elements of ", ToString(mask));
  }
  return InferredTypes{.outputs = {{DType::kInt64, {mask.rank(), spec.count}}}};
}

KernelPtr MakeKernel(const NonZeroSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  if (options.backend == Backend::kReference) {
    return std::make_unique<ReferenceNonZero>(inputs[0].shape, spec.count);
  }
  return std::make_unique<ScanningNonZero>(inputs[0].shape, spec.count);
}

Attributes AttributesOf(const NonZeroSpec& spec) {
  const auto& [count] = spec;
  return Attributes().Int("count", count);
}

}  // namespace tensord
