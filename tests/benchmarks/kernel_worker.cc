// tensord's side of `./dev bench kernels`. It is a process of its own because
// the peers bring other builds of its libraries. Each line of standard input is
// a command in JSON, and gets a line in answer:
//
//   {"load": WORKLOAD}                     the outputs' types
//   {"save_inputs": PREFIX}                writes PREFIX0, PREFIX1...
//   {"save_outputs": PREFIX, PLAN}         the same; the plan's stages
//   {"time": SECONDS, PLAN}                microseconds for a run
//
// PLAN is "kernels" and "threads". For timing, "kernels" may also be "limit".

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "server/formats/onnx/reader.h"
#include "server/graph/ir/builder.h"
#include "server/runtime/scheduler/scheduler.h"
#include "tests/benchmarks/contest.h"

namespace tensord::bench {
namespace {

using Json = nlohmann::json;

// Runs on one of the server's workers, with the others free to help.
class Errand final : public Job {
 public:
  using Task = std::packaged_task<void(ThreadPool&)>;

  static void RunOn(Scheduler& scheduler, Task task) {
    const std::future<void> done = task.get_future();
    Jobs jobs;
    jobs.push_back(std::make_unique<Errand>(std::move(task)));
    scheduler.Submit(std::move(jobs));
    done.wait();
  }

  explicit Errand(Task task) : task_(std::move(task)) {}

  int64_t cost() const override { return int64_t{1} << 30; }
  const Cancellation& cancellation() const override { return cancellation_; }
  bool Advance(ThreadPool& pool, Dispatch) override {
    task_(pool);
    return true;
  }
  void Abandon(absl::Status why) override { CHECK_OK(why); }

 private:
  Task task_;
  Cancellation cancellation_;
};

void Save(const std::string& prefix, TensorTypes types,
          absl::Span<std::byte* const> buffers) {
  for (size_t i = 0; i < types.size(); ++i) {
    std::ofstream file(absl::StrCat(prefix, i), std::ios::binary);
    file.write(reinterpret_cast<const char*>(buffers[i]), types[i].bytes());
    QCHECK(file.flush()) << "cannot write " << prefix << i;
  }
}

// A workload has a `request`, or an ONNX `model` and the types of its `inputs`.
Graph GraphOf(const Json& workload) {
  if (!workload.contains("model")) {
    return GraphOfRequest(workload.at("request").dump());
  }
  const auto model = ReadOnnxModel(workload["model"].get<std::string>());
  QCHECK_OK(model);
  GraphBuilder builder({});
  std::vector<std::optional<Value>> inputs;
  for (const Port& port : (*model)->signature().inputs) {
    const std::vector<int64_t> shape =
        workload.at("inputs").at(inputs.size()).at("shape");
    inputs.emplace_back(
        builder.AddInput({port.dtype, {shape.begin(), shape.end()}}).value());
  }
  Values outputs = (*model)->Build(inputs, builder).value();
  return std::move(builder).Finish(std::move(outputs));
}

class Worker {
 public:
  Json Answer(const Json& command) {
    if (command.contains("load")) return Load(command["load"]);
    if (command.contains("save_outputs")) return SaveOutputs(command);
    if (command.contains("time")) return TimeOf(command);
    const Graph& graph = contest_->graph();
    Save(command.at("save_inputs"), graph.types(graph.inputs),
         contest_->inputs());
    return nullptr;
  }

 private:
  Json Load(const Json& workload) {
    plans_.clear();
    contest_.emplace(GraphOf(workload), workload.value("integers_below", 256));
    Json types = Json::array();
    for (const Value output : contest_->graph().outputs) {
      const TensorType& type = contest_->graph().type(output);
      types.push_back({{"dtype", Name(type.dtype)}, {"shape", type.shape}});
    }
    return types;
  }

  Json SaveOutputs(const Json& command) {
    const Plan& plan = PlanFor(command);
    // An answer left by another plan must not pass for this one's.
    for (size_t i = 0; i < plan.outputs().size(); ++i) {
      std::memset(contest_->outputs()[i], 0x55, plan.outputs()[i].bytes());
    }
    OnPool(command, [&](ThreadPool& pool) { contest_->Run(plan, pool); });
    Save(command["save_outputs"], plan.outputs(), contest_->outputs());
    Json stages = Json::array();
    for (const Plan::Stage& stage : plan.stages()) {
      stages.push_back(stage.implementation());
    }
    return stages;
  }

  double TimeOf(const Json& command) {
    const double seconds = command["time"];
    if (command.at("kernels") == "limit") {
      return Time([&] { contest_->RunLimit(); }, seconds);
    }
    const Plan& plan = PlanFor(command);
    double time = 0;
    OnPool(command, [&](ThreadPool& pool) {
      time = Time([&] { contest_->Run(plan, pool); }, seconds);
    });
    return time;
  }

  const Plan& PlanFor(const Json& command) {
    const KernelOptions options{
        ParseBackend(command.at("kernels").get<std::string>()),
        command.at("threads")};
    const std::pair key(options.backend, options.threads);
    if (!plans_.contains(key)) plans_.emplace(key, contest_->MakePlan(options));
    return plans_.at(key);
  }

  void OnPool(const Json& command, std::function<void(ThreadPool&)> body) {
    const int threads = command.at("threads");
    const auto scheduler =
        schedulers_.try_emplace(threads, Scheduler::Options{threads}).first;
    Errand::RunOn(scheduler->second, Errand::Task(std::move(body)));
  }

  std::optional<Contest> contest_;
  std::map<std::pair<Backend, int>, Plan> plans_;
  std::map<int, Scheduler> schedulers_;
};

}  // namespace
}  // namespace tensord::bench

int main(int argc, char** argv) {
  if (argc > 1 && std::strcmp(argv[1], "--avx2") == 0) {
    tensord::bench::SwitchAvx512Off();
  }
  tensord::bench::Worker worker;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << worker.Answer(nlohmann::json::parse(line)) << '\n'
              << std::flush;
  }
}
