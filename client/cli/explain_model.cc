#include "client/cli/explain_model.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/print.h"
#include "client/cpp/wire.h"
#include "tensord/v1/explain.pb.h"

namespace tensord::client {
namespace {

using Explanation = v1::ExplainModelResponse;

// Enough for the median to miss the first run, whose memory is cold.
constexpr int kTimedRuns = 5;

// Gives each stage of the first run its median time.
absl::StatusOr<Explanation> Medians(std::vector<Explanation> runs) {
  for (const Explanation& run : runs) {
    if (run.stages_size() == runs[0].stages_size()) continue;
    return absl::AbortedError("the model changed while it was being timed");
  }
  for (int i = 0; i < runs[0].stages_size(); ++i) {
    std::vector<int64_t> times;
    times.reserve(runs.size());
    for (const auto& run : runs) times.push_back(run.stages(i).time_ns());
    std::ranges::sort(times);
    runs[0].mutable_stages(i)->set_time_ns(times[times.size() / 2]);
  }
  return runs[0];
}

std::string ResultText(const Explanation::Stage& stage) {
  const auto dtype = FindDType([&](const DTypeInfo& info) {
    return info.inference_name == stage.datatype();
  });
  if (!dtype) return stage.datatype();
  return ToString(
      TensorType{*dtype, {stage.shape().begin(), stage.shape().end()}});
}

std::string NodesText(const Explanation::Stage& stage) {
  return absl::StrJoin(stage.nodes(), ", ",
                       [](std::string* out, std::string_view node) {
                         *out += absl::StripPrefix(node, "node ");
                       });
}

Table ToTable(const Explanation& explanation, bool timed) {
  double total_ns = 0;
  for (const auto& stage : explanation.stages()) {
    total_ns += static_cast<double>(stage.time_ns());
  }
  const auto milliseconds = [](double ns) {
    return absl::StrFormat("%.3f", ns / 1e6);
  };
  Table table = {{"IMPLEMENTATION", "RESULT", "NODES"}};
  if (timed) table[0].insert(table[0].begin(), {"MS", "SHARE", "GB/S"});
  for (const auto& stage : explanation.stages()) {
    std::vector<std::string>& row = table.emplace_back();
    if (timed) {
      const auto ns = static_cast<double>(stage.time_ns());
      row = {milliseconds(ns),
             absl::StrFormat("%.0f%%", 100 * ns / std::max(total_ns, 1.0)),
             absl::StrFormat("%.1f", static_cast<double>(stage.bytes()) /
                                         std::max(ns, 1.0))};
    }
    row.insert(row.end(),
               {stage.implementation(), ResultText(stage), NodesText(stage)});
  }
  if (timed) table.push_back({milliseconds(total_ns), "total"});
  return table;
}

}  // namespace

absl::StatusOr<std::string> ExplainModel(const Client& client,
                                         const InferRequest& request,
                                         bool timed) {
  ABSL_ASSIGN_OR_RETURN(const absl::Cord bytes, wire::Encode(request));
  const std::string method = absl::StrCat("/tensord.v1.ExplainService/",
                                          timed ? "TimeModel" : "ExplainModel");
  std::vector<Explanation> runs(timed ? kTimedRuns : 1);
  for (Explanation& run : runs) {
    ABSL_ASSIGN_OR_RETURN(run, wire::Decode<Explanation>(
                                   client.channel().Call(method, bytes, {})));
  }
  ABSL_ASSIGN_OR_RETURN(const Explanation typical, Medians(std::move(runs)));
  return FormatTable(ToTable(typical, timed));
}

}  // namespace tensord::client
