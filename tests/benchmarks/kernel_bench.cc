// Times each request of a workload file beside the memory limit.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "tests/benchmarks/contest.h"

ABSL_FLAG(std::string, filter, "", "Only the workloads whose name holds this.");
ABSL_FLAG(std::vector<std::string>, kernels, {"auto"},
          "Any of auto, onednn, simd and reference.");
ABSL_FLAG(int, threads, 1, "Plan for this many threads, and run on one.");
ABSL_FLAG(bool, avx2, false, "Switch AVX-512 off.");

namespace tensord::bench {
namespace {

constexpr int kRounds = 3;
constexpr double kTurnSeconds = 0.002;

// Prints a line and returns the first backend's time over the limit's.
double Measure(const std::string& name, Contest contest) {
  std::vector<Plan> plans;
  for (const std::string& backend : absl::GetFlag(FLAGS_kernels)) {
    plans.push_back(contest.MakePlan(
        {ParseBackend(backend), absl::GetFlag(FLAGS_threads)}));
  }
  // They take turns, so that a noisy spell hits them all.
  double limit = HUGE_VAL;
  std::vector<double> times(plans.size(), HUGE_VAL);
  for (int round = 0; round < kRounds; ++round) {
    limit = std::min(limit, Time([&] { contest.RunLimit(); }, kTurnSeconds));
    for (size_t i = 0; i < plans.size(); ++i) {
      const auto run = [&] { contest.Run(plans[i], SerialPool()); };
      times[i] = std::min(times[i], Time(run, kTurnSeconds));
    }
  }
  absl::PrintF("%-34s %9.1f", name, limit);
  for (size_t i = 0; i < plans.size(); ++i) {
    absl::PrintF(" | %9.1f %5.2fx", times[i], times[i] / limit);
    for (const Plan::Stage& stage : plans[i].stages()) {
      absl::PrintF(" %-30s", stage.implementation());
    }
  }
  absl::PrintF("\n");
  std::fflush(stdout);
  return times[0] / limit;
}

void MeasureFile(const char* path) {
  std::ifstream file(path);
  QCHECK(file) << "cannot read " << path;
  absl::PrintF("%-34s %9s | time in us, over the limit, implementation\n",
               "workload", "limit, us");
  double log_sum = 0;
  int count = 0;
  int line_number = 0;
  for (std::string line; std::getline(file, line);) {
    ++line_number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const auto workload = nlohmann::json::parse(line, nullptr, false);
    QCHECK(workload.contains("name") && workload["name"].is_string() &&
           workload.contains("request"))
        << path << ":" << line_number
        << ": not a JSON object with a name and a request";
    const std::string name = workload["name"];
    if (!absl::StrContains(name, absl::GetFlag(FLAGS_filter))) continue;
    log_sum += std::log(
        Measure(name, Contest(GraphOfRequest(workload["request"].dump()))));
    ++count;
  }
  QCHECK(count > 0) << "no workload of " << path << " passes the filter";
  absl::PrintF("geometric mean of %d: %.2fx the limit\n", count,
               std::exp(log_sum / count));
}

}  // namespace
}  // namespace tensord::bench

int main(int argc, char** argv) {
  const std::vector<char*> files = absl::ParseCommandLine(argc, argv);
  if (absl::GetFlag(FLAGS_avx2)) tensord::bench::SwitchAvx512Off();
  QCHECK(!absl::GetFlag(FLAGS_kernels).empty()) << "--kernels is empty";
  tensord::bench::MeasureFile(
      files.size() > 1 ? files[1] : "tests/benchmarks/workloads.jsonl");
}
