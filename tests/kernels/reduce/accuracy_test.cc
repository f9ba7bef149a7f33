// The numeric promises, on the inputs that strain them most.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "gtest/gtest.h"
#include "kernels/reduce/reduce.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ReduceKind;

TestTensor Constant(const TensorType& type, double value) {
  TestTensor tensor(type);
  tensor.Set(0, value);
  for (int64_t n = Width(type.dtype); n < type.bytes(); n *= 2) {
    std::memcpy(tensor.data() + n, tensor.data(),
                std::min(n, type.bytes() - n));
  }
  return tensor;
}

// Expects every result of every implementation to be `want`.
void ExpectAll(const ReduceSpec& spec, const TestTensor& input, double want,
               double rtol = 1e-5) {
  SCOPED_TRACE(ToString(input.type()));
  ForEachImplementation([&](Backend backend) {
    const TestTensor got = RunKernel(spec, {input}, {backend, 3})[0];
    EXPECT_TRUE(Close(got, Constant(got.type(), want), rtol));
  });
}

TEST(ReduceAccuracyTest, SixteenMillionTenths) {
  const TestTensor input = Constant({kFloat32, {1 << 24}}, 0.1);
  ExpectAll({kMean}, input, 0.1);
  ExpectAll({kSum}, input, 0.1 * (1 << 24));
}

TEST(ReduceAccuracyTest, LongConstantRowsAndColumns) {
  for (const Dims& shape :
       {Dims{5, 2400}, Dims{5, 300'001}, Dims{1, 400'001, 3}, Dims{2, 150, 300},
        Dims{1, 20'001, 70}}) {
    const TestTensor input = Constant({kFloat32, shape}, 0.1);
    ExpectAll({kMean, {1}}, input, 0.1);
    ExpectAll({kL2, {1}}, input, 0.1 * std::sqrt(shape[1]));
    ExpectAll({kLogSumExp, {1}}, input, 0.1 + std::log(shape[1]));
    ExpectAll({kMean, {1}}, Constant({kFloat16, shape}, 3), 3, 0);
    ExpectAll({kMean, {1}}, Constant({kFloat64, shape}, 0.1), 0.1, 1e-11);
    ExpectAll({kMean, {1}}, Constant({kUint8, shape}, 255), 255, 0);
    ExpectAll({kMean, {1}}, Constant({kInt8, shape}, -128), -128, 0);
  }
}

// Each small term is lost when added to the 1 that leads its lane.
TEST(ReduceAccuracyTest, EveryAdditionRoundsTheSameWay) {
  for (const int64_t length :
       {128, 150, 200, 512, 600, 1200, 2048, 2400, 3000}) {
    for (const int64_t inner : {1, 5, 256}) {
      const double small = 0x1p-24;
      TestTensor input = Constant({kFloat32, {4, length, inner}}, small);
      for (int64_t i = 0; i < 4 * inner; ++i) {
        input.Set(i / inner * length * inner + i % inner, 1);
      }
      ExpectAll({kMean, {1}}, input, (1 + (length - 1) * small) / length);
    }
  }
}

// The same along rows, where the subtotals of later stretches are lost instead.
TEST(ReduceAccuracyTest, EverySubtotalRoundsTheSameWay) {
  for (const int64_t length : {8192, 65'536, 131'072, 262'144}) {
    for (const double small : {0x1p-26, 0x1p-32}) {
      TestTensor input = Constant({kFloat32, {4, length}}, small);
      for (int64_t row = 0; row < 4; ++row) input.Set(row * length, 1);
      ExpectAll({kSum, {1}}, input, 1 + (length - 1) * small);
    }
  }
}

TEST(ReduceAccuracyTest, LogSumExpKeepsTermsThatALaneWouldLose) {
  TestTensor input = Constant({kFloat32, {4080}}, 1 - 16.65);
  input.Set(0, 1);
  ExpectAll({kLogSumExp}, input, 1 + std::log1p(4079 * std::exp(-16.65)));
}

TEST(ReduceAccuracyTest, LogSumExpOfLongRowsWithExtremes) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  for (const DType dtype : {kFloat32, kFloat16, kBfloat16}) {
    for (const int64_t at : {0, 2500, 7000}) {
      for (const double rest : {-kInfinity, -60'000.0}) {
        for (const double x : {-kInfinity, -3.0, 0.0, 512.0, kInfinity, kNan}) {
          if (x < rest) continue;
          TestTensor input = Constant({dtype, {7001}}, rest);
          input.Set(at, x);
          ExpectAll({kLogSumExp}, input, x);
        }
      }
    }
  }
}

TEST(ReduceAccuracyTest, PartialResultsOutOfRange) {
  for (const Dims& shape :
       {Dims{7, 4}, Dims{400, 1024}, Dims{9, 100, 384}, Dims{1, 490'000}}) {
    const double root = std::sqrt(shape[1]);
    for (const double x : {1e30, 1e-22, 1e-30}) {
      ExpectAll({kL2, {1}}, Constant({kFloat32, shape}, x), x * root);
      ExpectAll({kL2, {1}}, Constant({kBfloat16, shape}, x), x * root, 2e-2);
    }
    const TestTensor huge = Constant({kFloat32, shape}, 3e38);
    ExpectAll({kMean, {1}}, huge, 3e38);
    ExpectAll({kLogSum, {1}}, huge, std::log(3e38 * shape[1]));
    ExpectAll({kSum, {1}}, huge, std::numeric_limits<double>::infinity());
  }
  ExpectAll({kL2}, Constant({kFloat64, {100}}, 1e200), 1e201, 1e-11);
  ExpectAll({kL2}, Constant({kFloat64, {100}}, 1e-200), 1e-199, 1e-11);
  ExpectAll({kMean}, Constant({kFloat64, {100}}, 1e308), 1e308, 1e-11);
}

TEST(ReduceAccuracyTest, ProductsWhoseLanesOverflow) {
  TestTensor input({kFloat32, {4096}});
  for (int i = 0; i < 4096; ++i) input.Set(i, i % 2 ? 0x1p100 : 0x1p-100);
  ExpectAll({kProd}, input, 1, 0);
}

// The mean of `x` and 99 times `x + step`.
template <typename T>
void ExpectExactMean(DType dtype, T x, T step, T want) {
  const TestTensor input({dtype, {100}});
  auto* elements = reinterpret_cast<T*>(input.data());
  std::fill_n(elements, 100, x + step);
  elements[0] = x;
  ForEachImplementation([&](Backend backend) {
    const TestTensor got = RunKernel(ReduceSpec{kMean}, {input}, {backend})[0];
    EXPECT_EQ(*reinterpret_cast<T*>(got.data()), want);
  });
}

TEST(ReduceAccuracyTest, MeansOf64BitIntegersAreExact) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  for (const int64_t x : {kMax - 2, kMax / 100 - 2, kMax / 100 + 1}) {
    ExpectExactMean<int64_t>(kInt64, x, 2, x + 1);
    ExpectExactMean<int64_t>(kInt64, -x, -2, -x - 1);
    ExpectExactMean<uint64_t>(kUint64, x, 2, x + 1);
  }
  ExpectExactMean<uint64_t>(kUint64, ~uint64_t{2}, 2, ~uint64_t{1});
}

}  // namespace
}  // namespace tensord::test
