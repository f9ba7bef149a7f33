#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "base/memory_budget.h"
#include "gmock/gmock.h"
#include "server/runtime/memory/buffer_pool.h"
#include "server/runtime/memory/shares.h"
#include "server/runtime/scheduler/machine.h"
#include "tests/support/status_matchers.h"

namespace tensord {
namespace {

using test::IsOk;
using test::StatusIs;

constexpr int64_t kMiB = 1 << 20;

TEST(MemoryBudget, TellsNotNowFromNever) {
  MemoryBudget budget(100);
  const auto held = budget.Reserve(60);
  EXPECT_THAT(budget.Reserve(40), IsOk());
  EXPECT_THAT(budget.Reserve(41), StatusIs(absl::StatusCode::kUnavailable));
  EXPECT_THAT(budget.Reserve(101),
              StatusIs(absl::StatusCode::kResourceExhausted));
  EXPECT_EQ(budget.reserved(), 60);
}

TEST(MemoryBudget, PartsAreGivenBackSeparately) {
  MemoryBudget budget(100);
  Reservation whole = *budget.Reserve(60);
  Reservation part;
  part.Absorb(whole.Split(25));
  whole = {};
  EXPECT_EQ(budget.reserved(), 25);
  part = {};
  EXPECT_EQ(budget.reserved(), 0);
}

TEST(BufferPool, BuffersAreAlignedAndWhole) {
  BufferPool pool(64 * kMiB);
  for (int64_t bytes = 0; bytes < 8 * kMiB; bytes = bytes * 3 + 1) {
    const Buffer buffer = pool.Take(bytes);
    ASSERT_NE(buffer, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.get()) % 64, 0);
    std::fill_n(buffer.get(), bytes, std::byte{1});
  }
}

TEST(BufferPool, ReusesABufferForASimilarSize) {
  BufferPool pool(64 * kMiB);
  pool.Take(kMiB)[0] = std::byte{42};
  EXPECT_EQ(pool.Take(kMiB - 1000)[0], std::byte{42});
  EXPECT_EQ(pool.spare_bytes(), kMiB);
}

TEST(BufferPool, KeepsFewSparesForManySizes) {
  BufferPool pool(1024 * kMiB);
  for (int64_t i = 0; i < 500; ++i)
    pool.Take(kMiB + i * 37 % 500 * 30'000).reset();
  EXPECT_LE(pool.spare_bytes(), 24 * kMiB);
}

TEST(BufferPool, GivesNoMoreThanIsAskedWhileMuchIsInUse) {
  BufferPool pool(64 * kMiB);
  const Buffer large = pool.Take(8 * kMiB);
  pool.Take(2 * kMiB).reset();
  const Buffer small = pool.Take(kMiB);
  EXPECT_EQ(pool.spare_bytes(), 2 * kMiB);
}

TEST(BufferPool, SparesMakeRoomForBuffersInUse) {
  BufferPool pool(4 * kMiB);
  pool.Take(2 * kMiB).reset();
  pool.Take(kMiB).reset();
  const Buffer large = pool.Take(3 * kMiB);
  EXPECT_EQ(pool.spare_bytes(), kMiB);
}

TEST(BufferPool, GivesBackWhatLiesUnused) {
  BufferPool pool(64 * kMiB);
  pool.Take(2 * kMiB).reset();
  pool.Take(kMiB / 4).reset();
  pool.Trim();
  pool.Take(2 * kMiB).reset();
  pool.Trim();
  EXPECT_EQ(pool.spare_bytes(), 2 * kMiB);
  pool.Trim();
  EXPECT_EQ(pool.spare_bytes(), 0);
}

TEST(MemoryShares, ModelsAndTwiceTheBudgetStayWithinTheLimit) {
  for (const int64_t limit : {384 * kMiB, 1024 * kMiB, 16384 * kMiB}) {
    const MemoryShares shares(limit, limit / 3);
    EXPECT_EQ(shares.BudgetBeside(0), limit / 3);
    EXPECT_EQ(shares.BudgetBeside(shares.ForModels()), limit / 16);
    for (int64_t models = 0; models <= shares.ForModels(); models += kMiB) {
      EXPECT_LE(models + 2 * shares.BudgetBeside(models),
                limit - MemoryShares::kOverhead + 1);
    }
  }
}

TEST(MemoryShares, ATightLimitStillAdmitsSmallModels) {
  EXPECT_EQ(MemoryShares(128 * kMiB, 1024 * kMiB).ForModels(), 8 * kMiB);
}

CgroupLimits LimitsOf(const std::string& membership,
                      std::map<std::string, std::string> files) {
  namespace fs = std::filesystem;
  std::string root = fs::path(testing::TempDir()) / "cgroup.XXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  files["../../../proc/self/cgroup"] = membership;
  for (const auto& [name, text] : files) {
    const fs::path file =
        (fs::path(root) / "sys/fs/cgroup" / name).lexically_normal();
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  fs::remove_all(root);
  return limits;
}

TEST(Machine, ReadsCgroupV1) {
  const CgroupLimits limits =
      LimitsOf("4:cpu,cpuacct:/docker/a\n3:memory:/docker/a",
               {{"cpu,cpuacct/cpu.cfs_quota_us", "150000"},
                {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                {"memory/memory.limit_in_bytes", "536870912"}});
  EXPECT_EQ(limits.cpus, 1.5);
  EXPECT_EQ(limits.memory_bytes, 512 * kMiB);
}

TEST(Machine, TakesTheTightestOfNestedV2Groups) {
  const CgroupLimits limits =
      LimitsOf("0::/pod/box", {{"pod/cpu.max", "50000 100000"},
                               {"pod/memory.max", "2097152"},
                               {"pod/box/cpu.max", "400000 100000"},
                               {"pod/box/memory.max", "1048576"}});
  EXPECT_EQ(limits.cpus, 0.5);
  EXPECT_EQ(UsableCpus(limits), 1);
  EXPECT_EQ(UsableMemory(limits), kMiB);
}

TEST(Machine, UnlimitedGroupsLeaveTheWholeMachine) {
  const CgroupLimits limits =
      LimitsOf("0::/\n1:cpu:/", {{"cpu.max", "max 100000"},
                                 {"memory.max", "max"},
                                 {"cpu/cpu.cfs_quota_us", "-1"},
                                 {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.cpus, std::nullopt);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
  EXPECT_EQ(UsableCpus({.cpus = 1e6}), UsableCpus(limits));
}

}  // namespace
}  // namespace tensord
