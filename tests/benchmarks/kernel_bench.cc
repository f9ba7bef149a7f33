// Times each request of a workload file beside the memory limit: a memcpy of
// the smaller of input and output, plus a read or a fill of the difference.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/json/json.h"
#include "hwy/targets.h"
#include "nlohmann/json.hpp"
#include "server/graph/plan.h"
#include "server/steps/steps.h"
#include "tensord/v1/tensord.pb.h"

ABSL_FLAG(std::string, filter, "", "Only the workloads whose name holds this.");
ABSL_FLAG(std::vector<std::string>, kernels, {"auto"},
          "Any of auto, onednn, simd and reference.");
ABSL_FLAG(int, threads, 1, "Plan for this many threads.");
ABSL_FLAG(bool, avx2, false, "Switch AVX-512 off.");

namespace tensord {
namespace {

using Memory = std::unique_ptr<std::byte, decltype(&std::free)>;

Memory Allocate(int64_t bytes) {
  const int64_t size = RoundUp(bytes + 1, 4096);
  Memory memory(static_cast<std::byte*>(std::aligned_alloc(4096, size)),
                &std::free);
  std::memset(memory.get(), 0, size);
  return memory;
}

Memory RandomElements(const TensorType& type) {
  Memory memory = Allocate(type.bytes());
  std::mt19937 rng(1);
  const int width = Width(type.dtype);
  const int64_t fresh = std::min<int64_t>(type.elements(), 65521);
  for (int64_t i = 0; i < fresh; ++i) {
    const double value = IsFloat(type.dtype)
                             ? std::uniform_real_distribution(-1.0, 1.0)(rng)
                             : rng() % (type.dtype == DType::kBool ? 2 : 128);
    CHECK_OK(StoreScalar(value, type.dtype, memory.get() + i * width));
  }
  for (int64_t at = 0; at < type.bytes(); at += fresh * width) {
    std::memmove(memory.get() + at, memory.get(),
                 std::min(fresh * width, type.bytes() - at));
  }
  return memory;
}

// The best time of each candidate in microseconds. They take turns, so that a
// noisy spell hits them all.
std::vector<double> Race(const std::vector<std::function<void()>>& candidates) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> best(candidates.size(), HUGE_VAL);
  for (int round = 0; round < 3; ++round) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      const auto until = Clock::now() + std::chrono::milliseconds(3);
      for (auto start = Clock::now(); start < until; start = Clock::now()) {
        candidates[i]();
        best[i] = std::min(best[i], std::chrono::duration<double, std::micro>(
                                        Clock::now() - start)
                                        .count());
      }
    }
  }
  return best;
}

Backend ParseBackend(const std::string& name) {
  if (name == "onednn") return Backend::kOnednn;
  if (name == "simd") return Backend::kSimd;
  if (name == "reference") return Backend::kReference;
  QCHECK_EQ(name, "auto");
  return Backend::kAuto;
}

// Prints a line and returns the first backend's time over the limit's.
double Measure(const std::string& name, const Graph& graph) {
  std::vector<Plan> plans;
  int64_t workspace_bytes = 0;
  for (const std::string& backend : absl::GetFlag(FLAGS_kernels)) {
    plans.emplace_back(graph, KernelOptions{ParseBackend(backend),
                                            absl::GetFlag(FLAGS_threads)});
    workspace_bytes = std::max(workspace_bytes, plans.back().workspace_bytes());
  }
  const int64_t in_bytes = plans[0].input_bytes();
  const int64_t out_bytes = plans[0].output_bytes();
  const Memory input = RandomElements(plans[0].inputs()[0]);
  const Memory output = Allocate(out_bytes);
  const Memory workspace = Allocate(workspace_bytes);
  // Searching zeros for another byte is a plain read.
  const Memory zeros = Allocate(in_bytes);

  std::vector<std::function<void()>> candidates = {[&] {
    const int64_t common = std::min(in_bytes, out_bytes);
    std::memcpy(output.get(), zeros.get(), common);
    std::memset(output.get() + common, 1, out_bytes - common);
    CHECK(std::memchr(zeros.get() + common, 1, in_bytes - common) == nullptr);
  }};
  for (const Plan& plan : plans) {
    candidates.emplace_back([&] {
      CHECK_OK(plan.Run(
          {{input.get()}, {output.get()}, workspace.get(), SerialPool()}));
    });
  }
  const std::vector<double> times = Race(candidates);
  absl::PrintF("%-34s %9.1f", name, times[0]);
  for (size_t i = 0; i < plans.size(); ++i) {
    absl::PrintF(" | %9.1f %5.2fx %-30s", times[i + 1], times[i + 1] / times[0],
                 plans[i].stages()[0].implementation());
  }
  absl::PrintF("\n");
  std::fflush(stdout);
  return times[1] / times[0];
}

void MeasureFile(const char* path) {
  std::ifstream file(path);
  QCHECK(file) << "cannot read " << path;
  absl::PrintF("%-34s %9s | time in us, over the limit, implementation\n",
               "workload", "limit, us");
  double log_sum = 0;
  int count = 0;
  for (std::string line; std::getline(file, line);) {
    const auto workload = nlohmann::json::parse(line);
    const std::string name = workload.at("name");
    if (!absl::StrContains(name, absl::GetFlag(FLAGS_filter))) continue;
    v1::RunRequest request;
    QCHECK_OK(google::protobuf::json::JsonStringToMessage(
        workload.at("request").dump(), &request))
        << name;
    const absl::StatusOr<Graph> graph = GraphOfSteps(request, Limits());
    QCHECK_OK(graph) << name;
    log_sum += std::log(Measure(name, *graph));
    ++count;
  }
  absl::PrintF("geometric mean of %d: %.2fx the limit\n", count,
               std::exp(log_sum / count));
}

}  // namespace
}  // namespace tensord

int main(int argc, char** argv) {
  const std::vector<char*> files = absl::ParseCommandLine(argc, argv);
  if (absl::GetFlag(FLAGS_avx2)) {
    hwy::DisableTargets(HWY_AVX3);
    setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
  }
  tensord::MeasureFile(files.size() > 1 ? files[1]
                                        : "tests/benchmarks/workloads.jsonl");
}
