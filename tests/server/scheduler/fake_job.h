// A job that does what a test tells it to.

#ifndef TENSORD_TESTS_SERVER_SCHEDULER_FAKE_JOB_H_
#define TENSORD_TESTS_SERVER_SCHEDULER_FAKE_JOB_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "server/runtime/scheduler/job.h"

namespace tensord::test {

class FakeJob final : public Job {
 public:
  struct Script {
    int64_t cost = 1 << 20;
    const Cancellation* cancellation = nullptr;
    std::function<void(ThreadPool&, int batch_size)> run;
    std::function<void(absl::Status)> abandon;
    LayerWeights weights;
    int layers = 1;  // Each calls `run`.
  };

  explicit FakeJob(Script script) : script_(std::move(script)) {}

  int64_t cost() const override { return script_.cost; }
  const Cancellation& cancellation() const override {
    return script_.cancellation ? *script_.cancellation : never_;
  }
  LayerWeights weights() const override { return script_.weights; }
  bool Advance(ThreadPool& pool, Dispatch dispatch) override {
    script_.run(pool, dispatch.size);
    return ++layers_run_ == script_.layers;
  }
  void Abandon(absl::Status why) override { script_.abandon(std::move(why)); }

 private:
  const Script script_;
  const Cancellation never_;
  int layers_run_ = 0;
};

inline Jobs MakeJobs(int count, const FakeJob::Script& script) {
  Jobs jobs;
  while (count-- > 0) jobs.push_back(std::make_unique<FakeJob>(script));
  return jobs;
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SERVER_SCHEDULER_FAKE_JOB_H_
