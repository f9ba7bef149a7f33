// For operations that move elements without looking at them.

#ifndef TENSORD_TESTS_KERNELS_SUPPORT_MOVED_BITS_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_MOVED_BITS_H_

#include <algorithm>
#include <cstdint>

#include "gtest/gtest.h"
#include "kernels/core/dtype.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {

// One type of each width. Floats have the most bit patterns to spoil.
inline constexpr DType kEachWidth[] = {DType::kUint8, DType::kBfloat16,
                                       DType::kFloat32, DType::kFloat64};

// Expects the reference's very bits from every implementation.
template <typename Spec>
void ExpectReferenceBits(const Spec& spec, const TestTensors& inputs) {
  CompareWithReference(spec, inputs,
                       [](const TestTensor& got, const TestTensor& want) {
                         EXPECT_TRUE(SameBits(got, want));
                       });
}

// Lengths around the sizes of vectors and tiles, with at most `most` elements.
inline Dims RandomShape(Rng& rng, int rank, int64_t most) {
  Dims shape(rank);
  for (int64_t& length : shape) {
    const auto longest = OneOf<int64_t>(rng, {4, 4, 9, 20, 70, 300});
    length = Uniform(rng, 1, std::min(longest, most));
    most /= length;
  }
  std::shuffle(shape.begin(), shape.end(), rng);
  return shape;
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_MOVED_BITS_H_
