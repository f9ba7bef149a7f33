#include "tests/kernels/support/test_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "kernels/core/scalar.h"

namespace tensord::test {
namespace {

constexpr int64_t kGuardBytes = 128;
constexpr std::byte kPattern{0xA5};

const std::byte* Element(const TestTensor& tensor, int64_t index) {
  return tensor.data() + index * Width(tensor.type().dtype);
}

::testing::AssertionResult AllMatch(const TestTensor& got,
                                    const TestTensor& want,
                                    absl::FunctionRef<bool(int64_t)> excuses) {
  if (got.type() != want.type()) {
    return ::testing::AssertionFailure()
           << "got " << ToString(got.type()) << ", want "
           << ToString(want.type()) << ", or the quantization differs";
  }
  const DType dtype = got.type().dtype;
  for (int64_t i = 0, count = got.type().elements(); i < count; ++i) {
    if (std::memcmp(Element(got, i), Element(want, i), Width(dtype)) != 0 &&
        !excuses(i)) {
      return ::testing::AssertionFailure()
             << "element " << i << " of " << ToString(got.type()) << " is "
             << ToString(LoadScalar(dtype, Element(got, i))) << ", want "
             << ToString(LoadScalar(dtype, Element(want, i)));
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace

int64_t Uniform(Rng& rng, int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(rng);
}

TestTensor::TestTensor(TensorType type) : type_(std::move(type)) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = RoundUp(type_.bytes() + kGuardBytes, page);
  void* const start = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED);
  mapping_.reset(static_cast<std::byte*>(start),
                 [size = usable + page](std::byte* at) { munmap(at, size); });
  CHECK_EQ(mprotect(mapping_.get() + usable, page, PROT_NONE), 0);
  data_ = mapping_.get() + usable - type_.bytes();
  std::fill(data_ - kGuardBytes, data_ + type_.bytes(), kPattern);
}

TestTensor TestTensor::Of(TensorType type, const std::vector<double>& values) {
  CHECK_EQ(type.elements(), std::ssize(values));
  TestTensor tensor(std::move(type));
  for (size_t i = 0; i < values.size(); ++i) tensor.Set(i, values[i]);
  return tensor;
}

TestTensor TestTensor::RandomBits(TensorType type, Rng& rng) {
  TestTensor tensor(std::move(type));
  for (int64_t at = 0, size = tensor.type_.bytes(); at < size; at += 8) {
    const uint64_t bits = rng();
    std::memcpy(tensor.data_ + at, &bits, std::min<int64_t>(8, size - at));
  }
  return tensor;
}

TestTensor TestTensor::Random(TensorType type, Rng& rng, double low,
                              double high) {
  TestTensor tensor = RandomBits(std::move(type), rng);
  const DType dtype = tensor.type_.dtype;
  std::uniform_real_distribution<double> real(low, high);
  for (int64_t i = 0, count = tensor.type_.elements(); i < count; ++i) {
    if (IsFloat(dtype)) tensor.Set(i, real(rng));
    // True keeps its random byte, since any but 0 must count.
    if (dtype == DType::kBool && rng() % 2 == 0) tensor.Set(i, 0);
  }
  return tensor;
}

void TestTensor::SprinkleSpecials(Rng& rng) {
  if (!IsFloat(type_.dtype) || type_.elements() == 0) return;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (int64_t left = Uniform(rng, 1, 4); left > 0; --left) {
    const int64_t index = Uniform(rng, 0, type_.elements() - 1);
    Set(index, OneOf(rng, {std::nan(""), kInfinity, -kInfinity, -0.0}));
  }
}

double TestTensor::at(int64_t index) const {
  return ToDouble(LoadScalar(type_.dtype, Element(*this, index)));
}

void TestTensor::Set(int64_t index, double value) {
  CHECK_OK(StoreScalar(value, type_.dtype, data_ + index * Width(type_.dtype)));
}

std::vector<double> TestTensor::values() const {
  std::vector<double> values(type_.elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = at(i);
  return values;
}

bool TestTensor::GuardIsIntact() const {
  return std::count(data_ - kGuardBytes, data_, kPattern) == kGuardBytes;
}

::testing::AssertionResult SameBits(const TestTensor& got,
                                    const TestTensor& want) {
  return AllMatch(got, want, [](int64_t) { return false; });
}

::testing::AssertionResult Close(const TestTensor& got, const TestTensor& want,
                                 double rtol, double atol) {
  // Doubles would hide a difference in the last bits of a 64-bit integer.
  if (!IsFloat(want.type().dtype) && rtol == 0 && atol == 0) {
    return SameBits(got, want);
  }
  return AllMatch(got, want, [&](int64_t i) {
    const double a = got.at(i);
    const double b = want.at(i);
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= atol + rtol * std::abs(b);
  });
}

double PromisedTolerance(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return 1e-11;
    case DType::kFloat32:
      return 2e-5;
    case DType::kFloat16:
      return 2e-3;
    case DType::kBfloat16:
      return 2e-2;
    default:
      return 0;
  }
}

}  // namespace tensord::test
