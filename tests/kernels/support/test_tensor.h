// Tensors for tests, laid out to catch a kernel that breaks its contract.

#ifndef TENSORD_TESTS_KERNELS_SUPPORT_TEST_TENSOR_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_TEST_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/core/tensor_type.h"

namespace tensord::test {

using Rng = std::mt19937_64;

// Both ends included.
int64_t Uniform(Rng& rng, int64_t low, int64_t high);

template <typename T>
T OneOf(Rng& rng, std::initializer_list<T> choices) {
  return choices.begin()[Uniform(rng, 0, choices.size() - 1)];
}

// The elements end where an unreadable page begins. That leaves their start
// misaligned for most sizes, and makes any access past the end a crash.
// Copies share their elements.
class TestTensor {
 public:
  // Filled with a pattern that is no likely answer.
  explicit TestTensor(TensorType type);

  static TestTensor Of(TensorType type, const std::vector<double>& values);

  // Any bit patterns, signalling NaN and denormals among them.
  static TestTensor RandomBits(TensorType type, Rng& rng);

  // Floats are uniform in [low, high]; other types take their whole range.
  static TestTensor Random(TensorType type, Rng& rng, double low = -1,
                           double high = 1);

  // Sets a few elements of a float tensor to NaN, infinities and -0.
  void SprinkleSpecials(Rng& rng);

  const TensorType& type() const { return type_; }
  std::byte* data() const { return data_; }
  double at(int64_t index) const;
  void Set(int64_t index, double value);
  std::vector<double> values() const;

  // Whether the bytes just before the elements are as they were made.
  bool GuardIsIntact() const;

 private:
  TensorType type_;
  std::shared_ptr<std::byte> mapping_;
  std::byte* data_;
};

::testing::AssertionResult SameBits(const TestTensor& got,
                                    const TestTensor& want);

// |got - want| <= atol + rtol * |want| for each element, NaN equal to NaN.
::testing::AssertionResult Close(const TestTensor& got, const TestTensor& want,
                                 double rtol, double atol = 0);

// The relative error that well-conditioned results are promised; 0 unless
// `dtype` is a float.
double PromisedTolerance(DType dtype);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_TEST_TENSOR_H_
