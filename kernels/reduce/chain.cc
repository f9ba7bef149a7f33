#include "kernels/reduce/chain.h"

#include <algorithm>
#include <cstring>

namespace tensord::reduce {

Chain& Chain::Then(StepKind kind, const Operands& operands) {
  steps_.push_back({FindStep(kind, output_), operands});
  if (kind == StepKind::kQuantize) output_ = DType::kInt32;
  if (kind == StepKind::kDiffers) output_ = DType::kBool;
  return *this;
}

Chain& Chain::Affine(double offset, double factor, double divisor) {
  return Then(StepKind::kAffine, {.real = {offset, factor, divisor}});
}

Chain& Chain::Cast(DType dtype) {
  DType from = output_;
  // Signs do not matter to the bits of an integer result that is no wider.
  const DType to = IsFloat(dtype) ? dtype : KeyType(dtype);
  if (!IsFloat(from) && !IsFloat(to) && Width(to) <= Width(from)) {
    from = KeyType(from);
  }
  if (from != to) {
    const StepFunction cast = FindCast(from, to);
    if (cast == nullptr) {
      return Cast(IsFloat(from) && IsFloat(to) ? DType::kFloat32
                                               : DType::kInt32)
          .Cast(dtype);
    }
    steps_.push_back({cast, {}});
  }
  output_ = dtype;
  return *this;
}

Chain& Chain::Decode(const KeyCode& code, DType element) {
  Then(code.is_float ? StepKind::kDecodeFloat : StepKind::kDecodeInteger,
       {.integer = {code.flip, code.nans}});
  output_ = element;
  return *this;
}

void Chain::Run(const std::byte* in, int64_t count, std::byte* out) const {
  if (steps_.empty()) {
    std::memcpy(out, in, count * Width(input_));
    return;
  }
  constexpr int64_t kBatch = 512;
  alignas(64) std::byte between[2][kBatch * sizeof(double)];
  const int64_t batch = steps_.size() == 1 ? count : kBatch;
  for (int64_t done = 0; done < count; done += batch) {
    const std::byte* from = in + done * Width(input_);
    for (size_t i = 0; i < steps_.size(); ++i) {
      std::byte* to =
          i + 1 == steps_.size() ? out + done * Width(output_) : between[i % 2];
      steps_[i].function(from, std::min(batch, count - done),
                         steps_[i].operands, to);
      from = to;
    }
  }
}

}  // namespace tensord::reduce
