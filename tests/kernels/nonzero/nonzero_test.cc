#include "kernels/nonzero/nonzero.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

TEST(NonZero, ListsCoordinatesInOrderAndThenZeros) {
  Rng rng(1);
  for (int i = 0; i < 100; ++i) {
    const int64_t rows = Uniform(rng, 1, 9), columns = Uniform(rng, 1, 150);
    const int64_t rarity = OneOf(rng, {1, 2, 70});
    TestTensor mask({DType::kBool, {rows, columns}});
    std::vector<double> want, right;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const bool set = rng() % rarity == 0;
        mask.Set(row * columns + column, set);
        if (!set) continue;
        want.push_back(static_cast<double>(row));
        right.push_back(static_cast<double>(column));
      }
    }
    const int64_t count = Uniform(rng, 1, rows * columns);
    want.resize(count);
    right.resize(count);
    want.insert(want.end(), right.begin(), right.end());
    EXPECT_EQ(RunKernel(NonZeroSpec{count}, {mask})[0].values(), want);
  }
}

}  // namespace
}  // namespace tensord::test
