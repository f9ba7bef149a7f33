#include "client/cli/load/driver.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "client/cli/load/judge.h"

namespace tensord::client::load {
namespace {

constexpr absl::Duration kProgressInterval = absl::Milliseconds(200);

class Driver {
 public:
  Driver(const Workload& workload, const Level& level,
         absl::Span<const std::unique_ptr<Line>> lines)
      : workload_(workload), level_(level), lines_(lines) {
    std::vector<double> weights;
    weights.reserve(workload.targets.size());
    for (const Target& target : workload.targets) {
      weights.push_back(target.weight);
    }
    choice_ = {weights.begin(), weights.end()};
    result_.by_name.resize(workload.names.size());
  }

  // Each loop returns once the level is over and its calls have ended.
  void RunClosedLoop() {
    for (int slot = 0; slot < level_.concurrency; ++slot) Start(slot, Now());
    Drain();
  }

  void RunOpenLoop() {
    Arrivals arrivals(level_.rate, level_.poisson);
    for (int64_t turn = 0;; ++turn) {
      const absl::Duration due = arrivals.Next() - level_.warmup;
      if (!SleepUntil(due)) break;
      Start(turn, due);
    }
    Drain();
  }

  Progress TakeProgress() {
    absl::MutexLock lock(mutex_);
    const absl::Duration now = Now();
    return {now, now - std::exchange(last_progress_, now),
            std::exchange(recent_, {}), in_flight_};
  }

  void Stop() {
    absl::MutexLock lock(mutex_);
    end_ = std::clamp(Now(), absl::ZeroDuration(), end_);
    stopped_ = true;
  }

  LevelResult TakeResult() {
    absl::MutexLock lock(mutex_);
    result_.level = level_;
    result_.measured = end_;
    for (const Tally& tally : result_.by_name) result_.total.Merge(tally);
    if (timely_ > 0) result_.throughput = timely_ / absl::ToDoubleSeconds(end_);
    return std::move(result_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Targets = std::vector<const Target*>;

  // All times count from the end of the warm-up.
  absl::Duration Now() const {
    return absl::FromChrono(Clock::now() - start_) - level_.warmup;
  }

  bool IsOver(absl::Duration time) const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopped_ || time >= end_;
  }

  // Returns false, perhaps early, if the level ends first.
  bool SleepUntil(absl::Duration due) {
    while (true) {
      const absl::Duration now = Now();
      if (absl::MutexLock lock(mutex_); IsOver(std::min(now, due))) {
        return false;
      }
      if (now >= due) return true;
      std::this_thread::sleep_for(
          absl::ToChronoNanoseconds(std::min(due - now, kProgressInterval)));
    }
  }

  void Start(int64_t turn, absl::Duration due) {
    Targets targets;
    {
      absl::MutexLock lock(mutex_);
      targets = Draw();
      const absl::Duration now = Now();
      // A generator that has fallen behind must not outstay its time either.
      if (in_flight_ == level_.concurrency || now > end_ + kProgressInterval) {
        return Drop(targets, due);
      }
      if (level_.rate > 0 && due >= absl::ZeroDuration()) {
        result_.lag.Add(now - due);
      }
      ++in_flight_;
    }
    Send(*lines_[turn % lines_.size()], std::move(targets), due);
  }

  Targets Draw() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Targets targets(level_.batch_size);
    for (const Target*& target : targets) {
      target = &workload_.targets[choice_(random_)];
    }
    return targets;
  }

  void Drop(const Targets& targets, absl::Duration due)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Tally one = {.requests = 1, .dropped = 1};
    for (const Target* target : targets) {
      recent_.Merge(one);
      if (due >= absl::ZeroDuration()) {
        result_.by_name[target->group].Merge(one);
      }
    }
  }

  void Send(Line& line, Targets targets, absl::Duration due) {
    absl::Cord message;
    for (const Target* target : targets) message.Append(target->message);
    const std::string& method = targets[0]->method;
    line.Send(method, message,
              [this, &line, targets = std::move(targets),
               due](const absl::StatusOr<absl::Cord>& reply) {
                Finish(line, targets, due, reply);
              });
  }

  void Finish(Line& line, const Targets& targets, absl::Duration due,
              const absl::StatusOr<absl::Cord>& reply) {
    const absl::Duration now = Now();
    const std::vector<Outcome> outcomes = Judge(workload_, targets, reply);
    Targets next;
    {
      absl::MutexLock lock(mutex_);
      for (size_t i = 0; i < targets.size(); ++i) {
        Record(outcomes[i], targets[i]->group, due, now);
      }
      if (level_.rate > 0 || IsOver(Now())) {
        --in_flight_;
        return;
      }
      next = Draw();
    }
    Send(line, std::move(next), Now());
  }

  void Record(const Outcome& outcome, int group, absl::Duration due,
              absl::Duration now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Progress shows none of the server's own figures.
    recent_.Add({outcome.status, outcome.wrong}, now - due);
    if (due >= absl::ZeroDuration() || outcome.wrong) {
      result_.by_name[group].Add(outcome, now - due);
    }
    timely_ += outcome.status.ok() && !outcome.wrong &&
               now >= absl::ZeroDuration() && now < end_;
  }

  void Drain() {
    const absl::Condition none(+[](int* n) { return *n == 0; }, &in_flight_);
    absl::MutexLock lock(mutex_, none);
  }

  const Workload& workload_;
  const Level level_;
  const absl::Span<const std::unique_ptr<Line>> lines_;
  const Clock::time_point start_ = Clock::now();

  absl::Mutex mutex_;
  absl::Duration end_ ABSL_GUARDED_BY(mutex_) = level_.duration;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  int in_flight_ ABSL_GUARDED_BY(mutex_) = 0;
  std::mt19937_64 random_ ABSL_GUARDED_BY(mutex_){1};
  std::discrete_distribution<size_t> choice_ ABSL_GUARDED_BY(mutex_);
  LevelResult result_ ABSL_GUARDED_BY(mutex_);
  int64_t timely_ ABSL_GUARDED_BY(mutex_) = 0;
  Tally recent_ ABSL_GUARDED_BY(mutex_);
  absl::Duration last_progress_ ABSL_GUARDED_BY(mutex_) = -level_.warmup;
};

}  // namespace

absl::Duration Arrivals::Next() {
  if (!poisson_) return absl::Seconds(gaps_++ / rate_);
  gaps_ += std::exponential_distribution<double>()(random_);
  return absl::Seconds(gaps_ / rate_);
}

LevelResult Drive(const Workload& workload, const Level& level,
                  absl::Span<const std::unique_ptr<Line>> lines,
                  absl::FunctionRef<bool(const Progress&)> on_progress) {
  Driver driver(workload, level, lines);
  absl::Notification over;
  std::thread watcher([&] {
    while (!over.WaitForNotificationWithTimeout(kProgressInterval)) {
      if (!on_progress(driver.TakeProgress())) driver.Stop();
    }
  });
  level.rate > 0 ? driver.RunOpenLoop() : driver.RunClosedLoop();
  over.Notify();
  watcher.join();
  return driver.TakeResult();
}

}  // namespace tensord::client::load
