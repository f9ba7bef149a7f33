#include "client/cli/load/flags.h"

#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/input.h"
#include "client/cli/model_input.h"
#include "client/cli/step_syntax.h"
#include "client/cpp/file.h"

namespace tensord::client::load {
namespace {

constexpr int kMaxInFlight = 65536;
constexpr int kMaxConnections = 1024;
constexpr int kMaxBatchSize = 1024;  // The server's limit.

constexpr char kDetails[] = R"(
Each request is first sent alone; every later answer must have the same bits.
The exit status is 1 if one does not, or if a level breaks a threshold.

Examples:
  tensorctl load 'float32[1,3,224,224]' transpose perm=0,2,3,1
  tensorctl load --model=letterbox photo.npy --concurrency=1,2,4,8 --html=out.html
  tensorctl --server=http://127.0.0.1:8000 load --model=resnet-50 cat.jpg
  tensorctl load --mix=mix.jsonl --rate=500 --poisson --max-p99=20ms)";

absl::Status CheckRange(std::string_view flag, double value, double low,
                        double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return Invalid(flag, " is ", value, ", but must be from ", low, " to ", high);
}

}  // namespace

Usage Flags::Describe() {
  return {
      "load",
      "INPUT STEP... | --model=MODEL [NAME=]INPUT... | --mix=FILE",
      0,
      kManyArguments,
      "Measure latency and throughput under load",
      absl::StrCat(kInputHelp, kModelInputHelp, kStepHelp, kDetails),
      {{"--model", "MODEL[:VERSION]", "Call a model, not steps", &model},
       {"--mix", "FILE", "Draw requests from a file of JSON Lines", &mix},
       {"--mode", "unary|batch|stream", "By default unary", &mode},
       {"--batch-size", "N", "Requests in a call of batch mode; by default 32",
        &batch_size},
       {"--shared-memory", "", "Pass a model's tensors in shared memory",
        &shared_memory},
       {"--concurrency", "LIST",
        "Closed loop: calls in flight, a level for each; by default 1",
        &concurrency},
       {"--rate", "LIST", "Open loop: calls a second, a level for each", &rate},
       {"--poisson", "", "Space them at random, not evenly", &poisson},
       {"--max-in-flight", "N",
        "Drop the open loop's calls beyond it; by default 1024",
        &max_in_flight},
       {"--connections", "N", "By default 1", &connections},
       {"--duration", "DURATION", "Of each level; by default 10s", &duration},
       {"--warmup", "DURATION", "Before each level; by default 1s", &warmup},
       {"--expect", "INPUT", "What the first output must be", &expect},
       {"--no-check", "", "Do not compare answers", &no_check},
       {"--json", "FILE", "Write the results; - is standard output", &json},
       {"--html", "FILE", "Write them as a page with a chart", &html},
       {"--progress", "", "Show progress even without a terminal", &progress},
       {"--max-p50", "DURATION", "A threshold", &thresholds.max_p50},
       {"--max-p99", "DURATION", "A threshold", &thresholds.max_p99},
       {"--max-p999", "DURATION", "A threshold for p99.9",
        &thresholds.max_p999},
       {"--max-error-rate", "FRACTION", "A threshold; by default 0",
        &thresholds.max_error_rate},
       {"--min-throughput", "NUMBER", "A threshold, in answers a second",
        &thresholds.min_throughput}},
      /*default_attempts=*/1};
}

absl::StatusOr<Mode> Flags::ToMode() const {
  if (mode == "unary") return Mode::kUnary;
  if (mode == "batch") return Mode::kBatch;
  if (mode == "stream") return Mode::kStream;
  return Invalid("--mode: ", Quote(mode), " is not unary, batch or stream");
}

absl::StatusOr<std::vector<Level>> Flags::ToLevels() const {
  for (const absl::Status& status :
       {CheckRange("--batch-size", batch_size, 1, kMaxBatchSize),
        CheckRange("--max-in-flight", max_in_flight, 1, kMaxInFlight),
        CheckRange("--connections", connections, 1, kMaxConnections),
        CheckRange("--max-error-rate", thresholds.max_error_rate, 0, 1),
        CheckRange("--min-throughput", thresholds.min_throughput, 0, 1e9),
        CheckRange("--warmup, in seconds,", absl::ToDoubleSeconds(warmup), 0,
                   1e6),
        CheckRange("--duration, in seconds,", absl::ToDoubleSeconds(duration),
                   0.001, 1e6)}) {
    ABSL_RETURN_IF_ERROR(status);
  }
  const bool open = !rate.empty();
  if (open && !concurrency.empty()) {
    return Invalid("give --rate or --concurrency, not both");
  }
  if (poisson && !open) return Invalid("--poisson needs a --rate");

  std::vector<Level> levels;
  const std::string list = open                  ? rate
                           : concurrency.empty() ? "1"
                                                 : concurrency;
  for (const std::string_view word : absl::StrSplit(list, ',')) {
    Level level = {.concurrency = max_in_flight,
                   .poisson = poisson,
                   .batch_size = mode == "batch" ? batch_size : 1,
                   .warmup = warmup,
                   .duration = duration};
    if (open ? !absl::SimpleAtod(word, &level.rate)
             : !absl::SimpleAtoi(word, &level.concurrency)) {
      return Invalid(open ? "--rate: " : "--concurrency: ", Quote(list),
                     " is not a list such as 10,20");
    }
    ABSL_RETURN_IF_ERROR(
        open ? CheckRange("--rate", level.rate, 0.001, 1e6)
             : CheckRange("--concurrency", level.concurrency, 1, kMaxInFlight));
    levels.push_back(level);
  }
  return levels;
}

absl::StatusOr<std::vector<RequestSpec>> Flags::ToSpecs(
    Arguments arguments) const {
  if (!mix.empty()) {
    if (!arguments.empty() || !model.empty() || !expect.empty()) {
      return Invalid("with --mix, requests and answers belong in the file");
    }
    return ReadMixFile(mix);
  }
  RequestSpec spec = {.model = model,
                      .inputs = {arguments.begin(), arguments.end()},
                      .expect = expect};
  if (!model.empty()) {
    spec.name = model;
  } else if (arguments.size() >= 2) {
    spec.name = absl::StrJoin(arguments, " ");
    spec.steps = {arguments.begin() + 1, arguments.end()};
    spec.inputs.resize(1);
  } else {
    return Invalid("load needs INPUT STEP..., a --model or a --mix");
  }
  return std::vector<RequestSpec>{spec};
}

}  // namespace tensord::client::load
