#include "client/cli/load/command.h"

#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/cli/load/flags.h"
#include "client/cli/load/server_facts.h"
#include "client/cli/load/shared_region.h"
#include "client/cpp/file.h"

namespace tensord::client::load {
namespace {

std::atomic<bool> interrupted = false;

// The first signal ends the test with its report; a second one kills it.
void Interrupt(int signal) {
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

// Faulting in every large reply anew would take CPU time from the test.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

// Rewrites one line of a terminal, or adds a line a second to a log.
class ProgressLine {
 public:
  ProgressLine(const Level& level, bool forced)
      : level_(level), shown_(forced || terminal_) {}

  ~ProgressLine() {
    if (terminal_) std::fputs(kClear, stderr);
  }

  void Add(const Progress& progress) {
    if (!shown_) return;
    recent_.Merge(progress.recent);
    interval_ += progress.interval;
    if (interval_ < absl::Seconds(1)) return;
    const std::string line = FormatProgress(
        level_, {progress.elapsed, std::exchange(interval_, {}),
                 std::exchange(recent_, {}), progress.in_flight});
    std::fprintf(stderr, "%s%s%s", terminal_ ? kClear : "", line.c_str(),
                 terminal_ ? "" : "\n");
  }

 private:
  static constexpr char kClear[] = "\r\x1b[K";

  const Level level_;
  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  const bool shown_;
  Tally recent_;
  absl::Duration interval_;
};

std::optional<double> MeanBatchSize(const Tally& native, BatchCount before,
                                    BatchCount after) {
  double requests = after.requests - before.requests;
  double batches = after.batches - before.batches;
  for (const auto& [size, count] : native.batch_sizes) {
    requests += count;
    batches += static_cast<double>(count) / size;
  }
  if (batches <= 0) return std::nullopt;
  return requests / batches;
}

// Counts one wrong answer for each region that was answered into, and differs.
void CheckSharedMemory(const Workload& workload, LevelResult& result) {
  const Tally one = {.requests = 1, .wrong = 1};
  for (const Target& target : workload.targets) {
    Tally& tally = result.by_name[target.group];
    if (target.region != nullptr && !target.region->TakeOutputs() &&
        tally.succeeded > 0) {
      tally.Merge(one);
      result.total.Merge(one);
    }
  }
}

class LoadCommand final : public Command {
 public:
  Usage Describe() override { return flags_.Describe(); }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    KeepFreedMemory();
    Workload workload = {.check = !flags_.no_check};
    ABSL_ASSIGN_OR_RETURN(workload.mode, flags_.ToMode());
    ABSL_ASSIGN_OR_RETURN(const auto levels, flags_.ToLevels());
    ABSL_ASSIGN_OR_RETURN(const auto specs, flags_.ToSpecs(arguments));
    ABSL_RETURN_IF_ERROR(
        AddTargets(options, specs, flags_.shared_memory, workload));
    Report report = {options.address, flags_.mode, flags_.connections,
                     workload.check, workload.names};
    report.started = absl::Now();
    report.server_version = ServerVersion(options);
    report.thresholds = flags_.thresholds;
    for (size_t i = 0; i < specs.size(); ++i)
      report.inputs.push_back(specs[i].name + ": " +
                              workload.targets[i].inputs);
    // A path that cannot be written should not cost a whole test.
    for (const std::string& path : {flags_.json, flags_.html}) {
      if (!path.empty()) {
        ABSL_RETURN_IF_ERROR(WriteFile(path, {}));
      }
    }

    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, Interrupt);
    for (size_t i = 0; i < levels.size() && !interrupted; ++i) {
      ABSL_ASSIGN_OR_RETURN(report.levels.emplace_back(),
                            RunLevel(options, workload, levels[i]));
    }
    report.failures = FindFailures(report.levels, flags_.thresholds);
    if (interrupted) report.failures.emplace_back("the test was interrupted");
    ABSL_RETURN_IF_ERROR(Write(report));
    if (report.failures.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrJoin(report.failures, "; "));
  }

 private:
  // Each level has new connections, so that none inherits another's backlog.
  absl::StatusOr<LevelResult> RunLevel(const ClientOptions& options,
                                       const Workload& workload,
                                       const Level& level) const {
    const BatchCount before = CountModelBatches(options, workload);
    const absl::Time deadline =
        absl::Now() + level.warmup + level.duration + options.timeout;
    const auto unary = IsHttp(options) ? Line::Http : Line::Unary;
    std::vector<std::unique_ptr<Line>> lines(flags_.connections);
    for (std::unique_ptr<Line>& line : lines) {
      ABSL_ASSIGN_OR_RETURN(line, workload.mode == Mode::kStream
                                      ? Line::Streaming(options, deadline)
                                      : unary(options));
    }
    ProgressLine progress(level, flags_.progress);
    LevelResult result =
        Drive(workload, level, lines, [&](const Progress& now) {
          progress.Add(now);
          return !interrupted;
        });
    result.mean_batch_size = MeanBatchSize(
        result.total, before, CountModelBatches(options, workload));
    if (workload.check) CheckSharedMemory(workload, result);
    if (result.throughput == 0 && result.total.succeeded > 0 && !interrupted)
      std::fputs(
          "tensorctl: every answer came after the level's end; give a longer "
          "--duration\n",
          stderr);
    return result;
  }

  absl::Status Write(const Report& report) const {
    if (!flags_.json.empty()) {
      ABSL_RETURN_IF_ERROR(WriteFile(flags_.json, {FormatJsonReport(report)}));
    }
    if (!flags_.html.empty()) {
      ABSL_RETURN_IF_ERROR(WriteFile(flags_.html, {FormatHtmlReport(report)}));
    }
    if (flags_.json == "-" || flags_.html == "-") return absl::OkStatus();
    const std::string errors = FormatTable(ErrorTable(report));
    return Print(absl::StrCat(FormatTable(ResultTable(report)),
                              errors.empty() ? "" : "\n", errors));
  }

  Flags flags_;
};

}  // namespace
}  // namespace tensord::client::load

namespace tensord::client {

void AddLoadCommand(Commands& commands) {
  commands.push_back(std::make_unique<load::LoadCommand>());
}

}  // namespace tensord::client
