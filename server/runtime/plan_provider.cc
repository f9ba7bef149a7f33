#include "server/runtime/plan_provider.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord {

// Makes a flight's plan, and sends its waiters on.
class PlanProvider::Errand final : public Job {
 public:
  Errand(PlanProvider& provider, std::string key,
         std::shared_ptr<const Recipe> recipe, std::shared_ptr<Flight> flight)
      : provider_(provider),
        key_(std::move(key)),
        recipe_(std::move(recipe)),
        flight_(std::move(flight)) {}

  int64_t cost() const override { return 0; }
  bool is_errand() const override { return true; }
  const Cancellation& cancellation() const override {
    return flight_->cancellation;
  }

  bool Advance(ThreadPool& pool, Dispatch /*dispatch*/) override {
    StoppablePool stoppable(pool, flight_->cancellation.requested);
    const absl::StatusOr<std::shared_ptr<const Plan>> plan =
        provider_.Make(*recipe_, stoppable);
    const std::string key = recipe_->Key();
    if (plan.ok()) provider_.cache_.Insert(key, *plan);
    recipe_ = nullptr;  // Not before: its model's going must drop the plan.

    Jobs jobs;
    std::vector<Waiter> waiters = provider_.Land(key_, *flight_);
    for (Waiter& waiter : waiters) waiter.Unreserve();
    for (auto& [recipe, task, message, copies] : waiters) {
      if (recipe->Key() != key) {
        provider_.Await(std::move(recipe), std::move(task), jobs);
        continue;
      }
      recipe = nullptr;  // It would keep a model loaded after the answer.
      if (plan.ok()) {
        provider_.admit_(*plan, std::move(task), jobs);
      } else {
        task->Finish(plan.status());
      }
    }
    provider_.scheduler_.Submit(std::move(jobs), /*pipelined=*/true);
    return true;
  }

  // Only a flight that has no waiters left is cancelled.
  void Abandon(absl::Status) override {}

 private:
  PlanProvider& provider_;
  const std::string key_;
  std::shared_ptr<const Recipe> recipe_;
  const std::shared_ptr<Flight> flight_;
};

PlanProvider::PlanProvider(const Options& options, Scheduler& scheduler,
                           Admit admit)
    : options_(options), scheduler_(scheduler), admit_(std::move(admit)) {}

void PlanProvider::Await(std::shared_ptr<const Recipe> recipe,
                         std::unique_ptr<Task> task, Jobs& jobs) {
  std::string key = recipe->Key();
  Waiter waiter{std::move(recipe), std::move(task)};
  absl::Status status = Reserve(std::ssize(key), waiter);

  StdLock lock(mutex_);
  // Under the lock, so that either this sees the request or Cancel() the
  // waiter.
  if (waiter.task->cancellation().requested) status = Cancelled();
  if (!status.ok()) {
    lock.unlock();
    waiter.Unreserve();
    return waiter.task->Finish(std::move(status));
  }
  auto flight = flights_.find(key);
  if (flight == flights_.end()) {
    if (std::shared_ptr<const Plan> plan = cache_.Find(key)) {
      lock.unlock();
      waiter.Unreserve();
      return admit_(std::move(plan), std::move(waiter.task), jobs);
    }
    flight = flights_.emplace(key, std::make_shared<Flight>()).first;
    jobs.push_back(std::make_unique<Errand>(*this, std::move(key),
                                            waiter.recipe, flight->second));
  }
  flight->second->waiters.push_back(std::move(waiter));
  ++waiting_;
}

absl::Status PlanProvider::Prepare(const Recipe& recipe) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan,
                        Make(recipe, SerialPool()));
  cache_.Insert(recipe.Key(), std::move(plan));
  return absl::OkStatus();
}

void PlanProvider::Cancel(const Cancellation& cancellation) {
  std::vector<Waiter> leaving;
  std::vector<std::shared_ptr<Flight>> deserted;
  {
    const StdLock lock(mutex_);
    absl::erase_if(flights_, [&](const auto& entry) {
      std::vector<Waiter>& waiters = entry.second->waiters;
      for (Waiter& waiter : waiters) {
        if (&waiter.task->cancellation() != &cancellation) continue;
        leaving.push_back(std::move(waiter));
      }
      waiting_ -= std::erase_if(waiters, [](auto& w) { return !w.task; });
      if (waiters.empty()) deserted.push_back(entry.second);
      return waiters.empty();
    });
  }
  for (const auto& flight : deserted) scheduler_.Cancel(flight->cancellation);
  for (Waiter& waiter : leaving) {
    waiter.Unreserve();
    waiter.task->Finish(Cancelled());
  }
}

absl::StatusOr<std::shared_ptr<const Plan>> PlanProvider::Make(
    const Recipe& recipe, ThreadPool& pool) const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, recipe.Build(options_.limits));
  PlanOptions options = options_.plan;
  options.weights = recipe.weights();
  options.kernels = recipe.kernels();
  options.pool = &pool;
  ABSL_ASSIGN_OR_RETURN(Plan plan, MakePlan(std::move(graph), options));
  return std::make_shared<const Plan>(std::move(plan));
}

absl::Status PlanProvider::Reserve(int64_t key_bytes, Waiter& waiter) {
  if (waiting_ >= options_.max_waiting) {
    return absl::UnavailableError(absl::StrCat(
        "queue: ", options_.max_waiting,
        " requests are waiting for their plans already; try again"));
  }
  // Whether a request is too large is for its tensors to decide, later.
  MemoryBudget& budget = *options_.plan.budget;
  const int64_t bytes =
      std::min(waiter.task->message_bytes(), budget.capacity());
  ABSL_ASSIGN_OR_RETURN(waiter.message,
                        waiter.task->message_reservation().Join(budget, bytes));
  ABSL_ASSIGN_OR_RETURN(
      waiter.copies,
      budget.Reserve(std::min(3 * key_bytes, budget.capacity() - bytes)));
  return absl::OkStatus();
}

// Ends a flight. One that was deserted has gone, and another may have its key.
std::vector<PlanProvider::Waiter> PlanProvider::Land(const std::string& key,
                                                     Flight& flight) {
  const StdLock lock(mutex_);
  if (!flight.waiters.empty()) flights_.erase(key);
  waiting_ -= std::ssize(flight.waiters);
  return std::move(flight.waiters);
}

}  // namespace tensord
