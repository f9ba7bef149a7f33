#include "server/telemetry/timeline.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <random>

#include "gtest/gtest.h"

namespace tensord {
namespace {

Clock::time_point At(int second) {
  return Clock::time_point(std::chrono::seconds(second));
}

TEST(Timeline, CountsEachMomentOnceForItsFurthestPhase) {
  std::mt19937 random(1);
  const auto below = [&](int limit) {
    return static_cast<int>(random() % limit);
  };
  for (int round = 0; round < 500; ++round) {
    std::array<int, 40> furthest;
    furthest.fill(-1);
    Timeline whole, part;
    for (int count = below(12); count > 0; --count) {
      const int phase = below(3), start = below(30), end = start + below(10);
      (below(2) == 0 ? whole : part)
          .Add(static_cast<Timeline::Phase>(phase), At(start), At(end));
      for (int second = start; second < end; ++second)
        furthest[second] = std::max(furthest[second], phase);
    }
    whole.Add(part);

    for (const auto phase :
         {Timeline::kQueue, Timeline::kDecode, Timeline::kCompute}) {
      ASSERT_EQ(whole.total(phase), std::chrono::seconds(std::ranges::count(
                                        furthest, static_cast<int>(phase))));
    }
    Clock::time_point last = At(0);
    for (const Timeline::Stretch& stretch : whole.stretches()) {
      ASSERT_TRUE(last <= stretch.start && stretch.start < stretch.end);
      last = stretch.end;
    }
  }
}

// Merging a stretch at a time would take hours.
TEST(Timeline, InterleavesLongOnes) {
  constexpr int kCount = 500'000;
  Timeline even, odd;
  for (int second = 0; second < 2 * kCount; second += 2) {
    even.Add(Timeline::kQueue, At(second), At(second + 1));
    odd.Add(Timeline::kCompute, At(second + 1), At(second + 2));
  }
  even.Add(odd);
  EXPECT_EQ(even.stretches().size(), 2 * kCount);
}

TEST(Timeline, JoinsWhatOverlapsOrTouches) {
  Timeline timeline;
  for (int start = 0; start < 100; ++start)
    timeline.Add(Timeline::kCompute, At(start), At(start + 1 + start % 3));
  EXPECT_EQ(timeline.stretches().size(), 1);
}

}  // namespace
}  // namespace tensord
