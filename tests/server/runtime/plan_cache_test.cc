#include "server/runtime/plan_cache.h"

#include <memory>
#include <string>

#include "gmock/gmock.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/builder.h"
#include "server/graph/plan/planner.h"

namespace tensord::test {
namespace {

std::shared_ptr<const Plan> PlanOf() {
  GraphBuilder builder({});
  const Value x = *builder.AddInput({DType::kUint8, {2, 2}});
  const Value y = *builder.Add(TransposeSpec{}, {x});
  return std::make_shared<Plan>(*MakePlan(std::move(builder).Finish({y})));
}

TEST(PlanCache, DropsThePlanThatWasUsedLongestAgo) {
  PlanCache cache({.max_plans = 2});
  const auto plan = PlanOf();
  cache.Insert("a", plan);
  cache.Insert("b", plan);
  EXPECT_EQ(cache.Find("a"), plan);
  cache.Insert("c", plan);
  EXPECT_EQ(cache.Find("b"), nullptr);
  EXPECT_EQ(cache.Find("a"), plan);
  EXPECT_THAT(cache.stats(),
              ::testing::FieldsAre(2, 1, 2, 2 * (plan->footprint() + 1)));
}

TEST(PlanCache, CountsKeysAndPlansAgainstItsBytes) {
  const auto plan = PlanOf();
  const int64_t room = 3 * (plan->footprint() + 100);
  PlanCache cache({.max_bytes = room});
  for (char c = 'a'; c <= 'z'; ++c) cache.Insert(std::string(100, c), plan);
  cache.Insert(std::string(room, '!'), plan);
  EXPECT_EQ(cache.stats().plans, 3);
  EXPECT_EQ(cache.stats().bytes, room);
  EXPECT_EQ(cache.Find(std::string(100, 'x')), plan);
}

TEST(PlanCache, ErasesByPrefix) {
  PlanCache cache;
  for (const char* key : {"a/1", "b/1", "a/2"}) cache.Insert(key, PlanOf());
  cache.Erase("a/");
  EXPECT_EQ(cache.stats().plans, 1);
  EXPECT_NE(cache.Find("b/1"), nullptr);
}

}  // namespace
}  // namespace tensord::test
