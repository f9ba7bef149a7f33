// A load test's results as JSON. docs/load-testing.md lists the fields.

#include <string>

#include "client/cli/load/report.h"
#include "nlohmann/json.hpp"

namespace tensord::client::load {
namespace {

using Json = nlohmann::json;

Json ToJson(const Histogram& histogram) {
  Json json;
  for (const Quantile& quantile : kQuantiles) {
    json[std::string(quantile.name)] =
        absl::ToDoubleMilliseconds(histogram.Quantile(quantile.fraction));
  }
  return json;
}

Json ToJson(const Tally& tally) {
  Json json = {{"requests", tally.requests},
               {"succeeded", tally.succeeded},
               {"wrong", tally.wrong},
               {"dropped", tally.dropped},
               {"errors", Json::object()}};
  for (const auto& [code, errors] : tally.errors) {
    json["errors"][absl::StatusCodeToString(code)] = {
        {"count", errors.count},
        {"first_message", std::string(errors.first.message())}};
  }
  if (tally.succeeded > 0) json["latency_ms"] = ToJson(tally.latency);
  if (!tally.batch_sizes.empty()) {
    json["server_queue_ms"] = ToJson(tally.queue);
    json["server_compute_ms"] = ToJson(tally.compute);
  }
  for (const auto& [size, count] : tally.batch_sizes) {
    json["batch_sizes"][std::to_string(size)] = count;
  }
  return json;
}

Json ToJson(const LevelResult& result, const std::vector<std::string>& names) {
  const Level& level = result.level;
  Json json = ToJson(result.total);
  if (level.rate > 0) {
    json["rate"] = level.rate;
    json["arrivals"] = level.poisson ? "poisson" : "fixed";
    json["send_lag_ms"] = ToJson(result.lag);
  } else {
    json["concurrency"] = level.concurrency;
  }
  json["requests_per_call"] = level.batch_size;
  json["seconds"] = absl::ToDoubleSeconds(result.measured);
  json["throughput"] = result.throughput;
  if (result.mean_batch_size) json["mean_batch_size"] = *result.mean_batch_size;
  for (size_t i = 0; names.size() > 1 && i < names.size(); ++i) {
    json["by_name"][names[i]] = ToJson(result.by_name[i]);
  }
  return json;
}

}  // namespace

std::string FormatJsonReport(const Report& report) {
  Json json = {
      {"server", report.server},
      {"mode", report.mode},
      {"connections", report.connections},
      {"checked", report.checked},
      {"failures", report.failures},
      {"levels", Json::array()},
      {"started", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", report.started,
                                   absl::UTCTimeZone())},
      {"server_version", report.server_version},
      {"inputs", report.inputs},
      {"thresholds", Describe(report.thresholds)}};
  for (const LevelResult& result : report.levels) {
    json["levels"].push_back(ToJson(result, report.names));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tensord::client::load
