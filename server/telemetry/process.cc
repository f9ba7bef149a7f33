#include "server/telemetry/process.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

namespace tensord {
namespace {

double ResidentBytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

double CountEntries(const char* folder) {
  std::error_code ignored;
  return std::distance(std::filesystem::directory_iterator(folder, ignored),
                       {});
}

}  // namespace

void ExportProcessMetrics(Metrics& metrics) {
  metrics.Export("process_cpu_seconds_total", "User and system CPU time.", [] {
    return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  });
  metrics.Export("process_resident_memory_bytes", "Resident memory.",
                 ResidentBytes);
  metrics.Export("process_open_fds", "Open file descriptors.",
                 [] { return CountEntries("/proc/self/fd"); });
  metrics.Export("process_threads", "Threads.",
                 [] { return CountEntries("/proc/self/task"); });
  metrics.Export("process_start_time_seconds",
                 "When the process started, in Unix time.",
                 [start = std::time(nullptr)] { return start; });
}

}  // namespace tensord
