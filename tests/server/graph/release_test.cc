// Weights that are released once they have another form, and rebuilt.

#include <algorithm>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "base/model_memory.h"
#include "kernels/copy/concat.h"
#include "kernels/matmul/pack.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/plan/weight_store.h"
#include "tests/server/graph/graphs.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

class Releasing : public ::testing::Test {
 protected:
  using Derive = std::function<Value(TestGraph&, Value)>;

  // The elements are the same for each call, and none is a NaN.
  static Constant MakeWeight(DType dtype = DType::kFloat32) {
    const TensorType type{dtype, {20, 30, 40}};
    return Constant(type, [&](std::byte* out) {
      Rng rng(3);
      std::generate_n(out, type.bytes(),
                      [&] { return static_cast<std::byte>(rng() & 0xBF); });
    });
  }

  static bool IsIntact(const Constant& weight) {
    const Constant fresh = MakeWeight(weight.type().dtype);
    return std::memcmp(weight.data(), fresh.data(), fresh.type().bytes()) == 0;
  }

  static Value Turn(TestGraph& g, Value w) {
    return g.Add(TransposeSpec{{1, 2, 0}}, {w});
  }

  absl::Status PlanWith(const Constant& weight, const Derive& derive) {
    TestGraph g;
    const Value derived = derive(g, g.builder.AddWeight(weight));
    const Value x = g.Input(g.builder.type(derived).dtype, {1});
    return MakePlan(g.Finish({g.Map(ElementOp::kAdd, {x, derived})}),
                    {.weights = &store_})
        .status();
  }

  static constexpr int64_t kBytes = 20 * 30 * 40 * 4;
  ModelMemory memory_{10 * kBytes};
  MemoryAccount account_{memory_};
  WeightStore store_{&account_};
};

TEST_F(Releasing, AWeightComesBackFromEachFormThatLosesNothing) {
  const Derive forms[] = {
      Turn,
      [](TestGraph& g, Value w) {
        return g.Add(PackSpec{2, 16}, {Turn(g, g.Cast(w, DType::kFloat32))});
      },
      [](TestGraph& g, Value w) {
        return g.Add(TransposeSpec{}, {g.Reshape(Turn(g, w), {100, 240})});
      },
      [](TestGraph& g, Value w) { return Turn(g, g.Cast(w, DType::kFloat32)); },
      [](TestGraph& g, Value w) {
        const Value other = g.builder.AddWeight(MakeWeight(DType::kFloat16));
        const Value negated = g.Map(ElementOp::kNeg, {other});
        return Turn(g, g.Add(ConcatSpec{-2}, {negated, w}));
      },
  };
  for (const Derive& form : forms) {
    const Constant weight = MakeWeight(DType::kFloat16);
    ASSERT_THAT(PlanWith(weight, form), IsOk());
    EXPECT_TRUE(weight.is_released());
    EXPECT_TRUE(IsIntact(weight));
    EXPECT_FALSE(weight.is_released());
  }
}

TEST_F(Releasing, AWeightStaysIfItsFormLosesSomething) {
  const Constant weight = MakeWeight();
  const auto narrow = [](TestGraph& g, Value w) {
    return Turn(g, g.Cast(w, DType::kFloat16));
  };
  ASSERT_THAT(PlanWith(weight, narrow), IsOk());
  EXPECT_FALSE(weight.is_released());
  EXPECT_EQ(account_.bytes(), kBytes / 2);
}

TEST_F(Releasing, AWeightComesBackThroughAFormThatWasReleasedToo) {
  const Constant weight = MakeWeight();
  const auto twice = [](TestGraph& g, Value w) {
    const Value shared = g.Reshape(Turn(g, w), {100, 240});
    const Value x = g.Input(DType::kFloat32, {1});
    return g.Map(ElementOp::kAdd,
                 {g.Map(ElementOp::kAdd, {x, g.Add(TransposeSpec{}, {shared})}),
                  g.Add(TransposeSpec{}, {shared})});
  };
  ASSERT_THAT(PlanWith(weight, twice), IsOk());
  EXPECT_EQ(account_.bytes(), 0);
  EXPECT_TRUE(IsIntact(weight));
}

TEST_F(Releasing, TheAccountFollowsWhatIsHeld) {
  const Constant weight = MakeWeight();
  ASSERT_THAT(account_.Charge(kBytes), IsOk());
  ASSERT_THAT(PlanWith(weight, Turn), IsOk());
  EXPECT_EQ(account_.bytes(), kBytes);

  const auto reverse = [](TestGraph& g, Value w) {
    return g.Add(TransposeSpec{}, {w});
  };
  ASSERT_THAT(PlanWith(weight, reverse), IsOk());
  EXPECT_TRUE(weight.is_released());
  EXPECT_EQ(account_.bytes(), 2 * kBytes);

  ASSERT_THAT(PlanWith(weight, [](TestGraph&, Value w) { return w; }), IsOk());
  EXPECT_FALSE(weight.is_released());
  EXPECT_EQ(account_.bytes(), 3 * kBytes);
}

TEST_F(Releasing, NothingIsComputedWithoutRoom) {
  const Constant weight = MakeWeight();
  ASSERT_THAT(account_.Charge(9 * kBytes + 7), IsOk());
  EXPECT_THAT(PlanWith(weight, Turn),
              StatusIs(absl::StatusCode::kResourceExhausted,
                       ::testing::HasSubstr(" 7 more than are free")));
  EXPECT_EQ(account_.bytes(), 9 * kBytes + 7);
  EXPECT_EQ(store_.bytes(), 0);
}

TEST_F(Releasing, ReadersMayRaceWithIt) {
  for (int round = 0; round < 4; ++round) {
    const Constant weight = MakeWeight();
    std::vector<std::jthread> threads;
    threads.emplace_back([&] { EXPECT_THAT(PlanWith(weight, Turn), IsOk()); });
    for (int i = 0; i < 3; ++i) {
      threads.emplace_back([&] {
        EXPECT_TRUE(IsIntact(weight.Borrow()));
        EXPECT_TRUE(IsIntact(weight));
      });
    }
  }
}

}  // namespace
}  // namespace tensord::test
