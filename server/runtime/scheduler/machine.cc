#include "server/runtime/scheduler/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

// Nothing for a missing file, and for "max" and -1, which mean no limit.
std::optional<int64_t> ReadLimit(const fs::path& file, int position = 0) {
  std::ifstream in(file);
  int64_t value = 0;
  for (int i = 0; i <= position; ++i) in >> value;
  if (!in || value <= 0) return std::nullopt;
  return value;
}

template <typename T>
void Tighten(std::optional<T>& limit, std::optional<T> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

std::optional<double> Ratio(std::optional<int64_t> quota,
                            std::optional<int64_t> period) {
  if (!quota || !period) return std::nullopt;
  return static_cast<double>(*quota) / *period;
}

void ReadGroup(const fs::path& group, CgroupLimits& limits) {
  Tighten(limits.cpus,
          Ratio(ReadLimit(group / "cpu.max"), ReadLimit(group / "cpu.max", 1)));
  Tighten(limits.cpus, Ratio(ReadLimit(group / "cpu.cfs_quota_us"),
                             ReadLimit(group / "cpu.cfs_period_us")));
  Tighten(limits.memory_bytes, ReadLimit(group / "memory.max"));
  Tighten(limits.memory_bytes, ReadLimit(group / "memory.limit_in_bytes"));
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH; v2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    // A container may see its own group at the top, whatever the path says.
    fs::path group = root / "sys/fs/cgroup" / parts[1];
    ReadGroup(group, limits);
    for (const fs::path& name : fs::path(parts[2]).relative_path()) {
      ReadGroup(group /= name, limits);
    }
  }
  return limits;
}

int UsableCpus(const CgroupLimits& limits) {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(
      std::min<double>(cpus, std::ceil(limits.cpus.value_or(cpus))));
}

int64_t UsableMemory(const CgroupLimits& limits) {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, limits.memory_bytes.value_or(physical));
}

}  // namespace tensord
