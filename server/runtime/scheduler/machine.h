// What the process may use of the machine, inside a container or not.

#ifndef TENSORD_SERVER_RUNTIME_SCHEDULER_MACHINE_H_
#define TENSORD_SERVER_RUNTIME_SCHEDULER_MACHINE_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tensord {

// The tightest limits of the process's control group and those above it.
struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<int64_t> memory_bytes;
};

// Reads cgroup v1 and v2. `root` stands for "/".
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

// The CPUs in the affinity mask, or the quota rounded up if that is fewer.
int UsableCpus(const CgroupLimits& limits);

// The machine's memory, or the limit if that is less.
int64_t UsableMemory(const CgroupLimits& limits);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SCHEDULER_MACHINE_H_
