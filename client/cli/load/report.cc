#include "client/cli/load/report.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tensord::client::load {
namespace {

constexpr size_t kMaxNamesShown = 32;  // The JSON report has all.

std::string Milliseconds(absl::Duration duration) {
  const double ms = absl::ToDoubleMilliseconds(duration);
  return absl::StrFormat("%.*f", ms < 1 ? 3 : (ms < 100 ? 2 : 0), ms);
}

std::vector<std::string> Row(const std::string& label, const Tally& tally,
                             double throughput) {
  std::vector<std::string> row = {label, absl::StrCat(tally.requests),
                                  absl::StrCat(tally.failed()),
                                  absl::StrFormat("%.1f", throughput)};
  for (const Quantile& quantile : kQuantiles) {
    row.push_back(tally.succeeded == 0 ? "-"
                                       : Milliseconds(tally.latency.Quantile(
                                             quantile.fraction)));
  }
  return row;
}

}  // namespace

std::vector<std::string> FindFailures(const std::vector<LevelResult>& levels,
                                      const Thresholds& thresholds) {
  std::vector<std::string> failures;
  for (const LevelResult& result : levels) {
    const Tally& total = result.total;
    const auto fail = [&](const auto&... pieces) {
      failures.push_back(
          absl::StrCat("at ", Label(result.level), ", ", pieces...));
    };
    const auto check_latency = [&](std::string_view name, double fraction,
                                   absl::Duration limit) {
      const absl::Duration latency = total.latency.Quantile(fraction);
      if (latency > limit) {
        fail(name, " is ", Milliseconds(latency), " ms, above the limit of ",
             absl::FormatDuration(limit));
      }
    };
    if (total.wrong > 0) fail(total.wrong, " answers were wrong");
    if (total.succeeded == 0) {
      fail("no request succeeded");
    } else if (total.error_rate() > thresholds.max_error_rate) {
      fail(total.failed(), " of ", total.requests,
           " requests failed, above --max-error-rate=",
           thresholds.max_error_rate);
    }
    if (result.throughput < thresholds.min_throughput) {
      fail("the throughput is ", result.throughput, "/s, below the limit of ",
           thresholds.min_throughput);
    }
    check_latency("p50", 0.5, thresholds.max_p50);
    check_latency("p99", 0.99, thresholds.max_p99);
    check_latency("p99.9", 0.999, thresholds.max_p999);
  }
  return failures;
}

std::vector<std::string> Describe(const Thresholds& thresholds) {
  std::vector<std::string> rules;
  for (const auto& [name, most] : {std::pair{"p50", thresholds.max_p50},
                                   {"p99", thresholds.max_p99},
                                   {"p99.9", thresholds.max_p999}}) {
    if (most != absl::InfiniteDuration())
      rules.push_back(
          absl::StrCat(name, " at most ", absl::FormatDuration(most)));
  }
  rules.push_back(
      absl::StrCat("an error rate of at most ", thresholds.max_error_rate));
  if (thresholds.min_throughput > 0)
    rules.push_back(absl::StrCat("at least ", thresholds.min_throughput,
                                 " answers a second"));
  return rules;
}

std::string Label(const Level& level) {
  return level.rate > 0 ? absl::StrCat("rate ", level.rate, "/s")
                        : absl::StrCat("concurrency ", level.concurrency);
}

Table ResultTable(const Report& report) {
  Table table = {{"load", "requests", "failed", "answers/s"}};
  for (const Quantile& quantile : kQuantiles) {
    table[0].push_back(absl::StrCat(quantile.name, " ms"));
  }
  table[0].push_back("server batch");
  for (const LevelResult& result : report.levels) {
    table.push_back(Row(Label(result.level), result.total, result.throughput));
    table.back().push_back(
        result.mean_batch_size
            ? absl::StrFormat("%.1f", *result.mean_batch_size)
            : "-");
    if (report.names.size() == 1 || report.names.size() > kMaxNamesShown) {
      continue;
    }
    for (size_t i = 0; i < report.names.size(); ++i) {
      const Tally& tally = result.by_name[i];
      const double share =
          tally.succeeded / std::max<double>(result.total.succeeded, 1);
      table.push_back(
          Row("  " + report.names[i], tally, share * result.throughput));
    }
  }
  return table;
}

Table ErrorTable(const Report& report) {
  Table table = {{"load", "failure", "count", "first message"}};
  for (const LevelResult& result : report.levels) {
    const auto add = [&](const std::string& kind, int64_t count,
                         std::string_view message) {
      if (count == 0) return;
      table.push_back({Label(result.level), kind, absl::StrCat(count),
                       std::string(message)});
    };
    add("wrong", result.total.wrong, "not the answer that it got alone");
    add("dropped", result.total.dropped,
        "not sent: --max-in-flight was reached, or the time was up");
    for (const auto& [code, errors] : result.total.errors) {
      add(absl::StatusCodeToString(code), errors.count, errors.first.message());
    }
  }
  return table.size() > 1 ? table : Table();
}

std::string FormatProgress(const Level& level, const Progress& progress) {
  const Tally& recent = progress.recent;
  const double seconds = absl::ToDoubleSeconds(progress.interval);
  return absl::StrFormat(
      "%s, %s: %.0f answers/s, %.0f failures/s, p99 %s ms, %d in flight",
      Label(level),
      progress.elapsed < absl::ZeroDuration()
          ? "warming up"
          : absl::StrCat(absl::ToInt64Seconds(progress.elapsed), "s of ",
                         absl::FormatDuration(level.duration)),
      recent.succeeded / seconds, recent.failed() / seconds,
      Milliseconds(recent.latency.Quantile(0.99)), progress.in_flight);
}

}  // namespace tensord::client::load
