#include "tests/benchmarks/contest.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

#include "absl/log/check.h"
#include "google/protobuf/json/json.h"
#include "hwy/targets.h"
#include "server/formats/steps/steps.h"
#include "server/graph/plan/planner.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::bench {
namespace {

constexpr int64_t kHugePage = 2 << 20;

void FillRandomly(const TensorType& type, int64_t below, std::byte* data) {
  if (type.dtype == DType::kBool) below = 2;
  if (type.dtype == DType::kInt8) below = std::min<int64_t>(below, 128);
  std::mt19937 rng(1);
  const int width = Width(type.dtype);
  // The rest repeats these. A prime number of them lines up with no axis.
  const int64_t fresh = std::min<int64_t>(type.elements(), 65521);
  for (int64_t i = 0; i < fresh; ++i) {
    const double value = IsFloat(type.dtype)
                             ? std::uniform_real_distribution(-1.0, 1.0)(rng)
                             : static_cast<double>(rng() % below);
    CHECK_OK(StoreScalar(value, type.dtype, data + i * width));
  }
  for (int64_t at = fresh * width; at < type.bytes(); at += fresh * width) {
    std::memcpy(data + at, data, std::min(fresh * width, type.bytes() - at));
  }
}

}  // namespace

Graph GraphOfRequest(std::string_view json) {
  v1::RunRequest request;
  QCHECK_OK(google::protobuf::json::JsonStringToMessage(json, &request))
      << json;
  constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
  absl::StatusOr<Graph> graph = GraphOfSteps(request, {kNoLimit, kNoLimit});
  QCHECK_OK(graph) << json;
  return *std::move(graph);
}

Backend ParseBackend(std::string_view name) {
  if (name == "onednn") return Backend::kOnednn;
  if (name == "simd") return Backend::kSimd;
  if (name == "reference") return Backend::kReference;
  QCHECK(name == "auto") << name << " is not auto, onednn, simd or reference";
  return Backend::kAuto;
}

void SwitchAvx512Off() {
  hwy::DisableTargets(HWY_AVX2 - 1);  // Better targets have lower bits.
  setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
}

double Time(absl::FunctionRef<void()> run, double seconds) {
  using Clock = std::chrono::steady_clock;
  run();
  std::vector<double> times;
  double spent = 0;
  while (spent < seconds) {
    const Clock::time_point start = Clock::now();
    run();
    times.push_back(
        std::chrono::duration<double>(Clock::now() - start).count());
    spent += times.back();
  }
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2] * 1e6;
}

Contest::Buffers::Buffers(TensorTypes types) {
  for (const TensorType& type : types) bytes += RoundUp(type.bytes(), 64);
  const int64_t size = RoundUp(bytes + 1, kHugePage);
  block.reset(static_cast<std::byte*>(std::aligned_alloc(kHugePage, size)),
              &std::free);
  QCHECK(block != nullptr) << "no memory for " << size << " bytes";
  madvise(block.get(), size, MADV_HUGEPAGE);
  std::memset(block.get(), 0, bytes);
  std::byte* at = block.get();
  for (const TensorType& type : types) {
    starts.push_back(std::exchange(at, at + RoundUp(type.bytes(), 64)));
  }
}

Contest::Contest(Graph graph, int64_t integers_below)
    : graph_(std::move(graph)),
      inputs_(graph_.types(graph_.inputs)),
      zeros_(graph_.types(graph_.inputs)),
      outputs_(graph_.types(graph_.outputs)),
      workspace_({}) {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    FillRandomly(graph_.type(graph_.inputs[i]), integers_below, inputs()[i]);
  }
}

Plan Contest::MakePlan(const KernelOptions& options) {
  Plan plan = *tensord::MakePlan(graph_, {options.backend, options.threads});
  if (plan.workspace_bytes() > workspace_.bytes) {
    workspace_ = Buffers({{DType::kUint8, {plan.workspace_bytes()}}});
  }
  return plan;
}

void Contest::Run(const Plan& plan, ThreadPool& pool) const {
  CHECK_OK(plan.Run({{inputs().data(), inputs().size()},
                     outputs(),
                     workspace_.block.get(),
                     pool}));
}

void Contest::RunLimit() const {
  const std::byte* const in = zeros_.block.get();
  std::byte* const out = outputs_.block.get();
  const int64_t common = std::min(zeros_.bytes, outputs_.bytes);
  std::memcpy(out, in, common);
  std::memset(out + common, 1, outputs_.bytes - common);
  CHECK(std::memchr(in + common, 1, zeros_.bytes - common) == nullptr);
}

}  // namespace tensord::bench
