// A load test's results as a page, with latency drawn against throughput.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/load/report.h"

namespace tensord::client::load {
namespace {

constexpr char kHead[] = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>tensord load test</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1.5rem 0; width: 100% }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #8884 }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem }
dt { font-weight: 600 }
dd { grid-column: 2; margin: 0; overflow-wrap: anywhere }
td:first-child { white-space: pre }
svg { fill: currentColor; font-size: 13px }
svg line { stroke: #8884 }
.failed { color: #d55e00 }
</style>
<h1>tensord load test</h1>
)";

// One for each quantile but the maximum; told apart with colour blindness too.
constexpr std::string_view kColours[] = {"#0072b2", "#009e73", "#e69f00",
                                         "#cc79a7"};

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string ToHtml(const Table& table) {
  if (table.empty()) return "";
  std::string html = "<table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      absl::StrAppend(&html, &row == &table[0] ? "<th>" : "<td>", Escape(cell));
    }
    html += "\n";
  }
  return html + "</table>\n";
}

std::string Conditions(const Report& report) {
  constexpr size_t kMaxListed = 20;
  std::string html = "<dl>\n";
  const auto add = [&](std::string_view term,
                       const std::vector<std::string>& lines) {
    absl::StrAppend(&html, "<dt>", term);
    for (const std::string& line : absl::MakeSpan(lines).subspan(0, kMaxListed))
      absl::StrAppend(&html, "<dd>", Escape(line));
    if (lines.size() > kMaxListed)
      absl::StrAppend(&html, "<dd>and ", lines.size() - kMaxListed, " more");
    html += "\n";
  };
  add("Date", {absl::FormatTime("%Y-%m-%d %H:%M UTC", report.started,
                                absl::UTCTimeZone())});
  add("Server", {absl::StrCat(report.server_version,
                              report.server_version.empty() ? "" : " at ",
                              report.server)});
  add("Inputs", report.inputs);
  if (!report.levels.empty()) {
    const Level& level = report.levels[0].level;
    add("Duration", {absl::StrCat(absl::FormatDuration(level.duration),
                                  " a level, after a warm-up of ",
                                  absl::FormatDuration(level.warmup))});
  }
  add("Calls", {absl::StrCat("Mode: ", report.mode, ". Connections: ",
                             report.connections, ". Answers were ",
                             report.checked ? "" : "not ", "checked.")});
  add("Thresholds", {absl::StrJoin(Describe(report.thresholds), "; ")});
  return html + "</dl>\n";
}

double Latency(const LevelResult& result, double fraction) {
  return absl::ToDoubleMilliseconds(result.total.latency.Quantile(fraction));
}

int Decade(double value) { return std::floor(std::log10(value)); }

// Throughput runs from 0 in round steps, and latency in powers of ten.
class Chart {
 public:
  // REQUIRES: there are levels, and each had some throughput and success.
  explicit Chart(const std::vector<LevelResult>& levels) : levels_(levels) {
    double most = 0;
    for (const LevelResult& result : levels) {
      most = std::max(most, result.throughput);
      low_ = std::min(low_, Decade(Latency(result, 0.5)));
      high_ = std::max(high_, Decade(Latency(result, 0.999)) + 1);
    }
    step_ = std::pow(10, Decade(most));
    if (most < 4 * step_) step_ /= 2;
    steps_ = std::ceil(most / step_);
  }

  std::string Draw() const {
    constexpr int kLabelHeight = 16;
    const int band = kLabelHeight * static_cast<int>(levels_.size());
    std::string svg = absl::StrFormat(
        "<svg viewBox='0 %d 800 %d' role='img' aria-label='Latency against "
        "throughput'>\n"
        "<text x='425' y='392' text-anchor='middle'>answers a second</text>\n",
        20 - band, 405 + band);
    for (int i = 0; i <= steps_; ++i) {
      absl::StrAppendFormat(
          &svg, "<text x='%.1f' y='370' text-anchor='middle'>%g</text>\n",
          X(i * step_), i * step_);
    }
    for (int power = low_; power <= high_; ++power) {
      const double ms = std::pow(10, power);
      absl::StrAppendFormat(
          &svg,
          "<line x1='80' x2='770' y1='%1$.1f' y2='%1$.1f'/>"
          "<text x='72' y='%1$.1f' dy='4' text-anchor='end'>%2$g ms</text>\n",
          Y(ms), ms);
    }
    for (int i = 0; i < std::ssize(kColours); ++i) svg += DrawQuantile(i);
    // Levels past saturation share a place, so their labels are stacked in a
    // band above the chart.
    for (int i = 0; i < std::ssize(levels_); ++i) {
      const double x = X(levels_[i].throughput);
      absl::StrAppendFormat(&svg,
                            "<line x1='%1$.1f' x2='%1$.1f' y1='%2$d' y2='350' "
                            "stroke-dasharray='3'/>"
                            "<text x='%1$.1f' y='%2$d' dx='%3$d' dy='10' "
                            "text-anchor='%4$s'>%5$s</text>\n",
                            x, 25 - kLabelHeight * (i + 1), x > 200 ? -4 : 4,
                            x > 200 ? "end" : "start", Label(levels_[i].level));
    }
    return svg + "</svg>\n";
  }

 private:
  double X(double rate) const { return 80 + 690 * rate / (steps_ * step_); }
  double Y(double ms) const {
    return 350 - 310 * (std::log10(ms) - low_) / (high_ - low_);
  }

  std::string DrawQuantile(int i) const {
    const auto& [name, fraction] = kQuantiles[i];
    std::string points, marks;
    for (const LevelResult& result : levels_) {
      const double ms = Latency(result, fraction), x = X(result.throughput);
      absl::StrAppendFormat(&points, "%.1f,%.1f ", x, Y(ms));
      absl::StrAppendFormat(&marks,
                            "<circle cx='%.1f' cy='%.1f' r='4'>"
                            "<title>%s: %s %.3g ms</title></circle>\n",
                            x, Y(ms), Label(result.level), name, ms);
    }
    return absl::StrFormat(
        "<g fill='%1$s'><text x='%2$d' y='415'>&#9679; %3$s</text>\n"
        "<polyline points='%4$s' fill='none' stroke='%1$s' stroke-width='2'/>\n"
        "%5$s</g>\n",
        kColours[i], 80 + 70 * i, name, points, marks);
  }

  const std::vector<LevelResult>& levels_;
  int low_ = 99, high_ = -99;  // Powers of ten.
  double step_;
  int steps_;
};

}  // namespace

std::string FormatHtmlReport(const Report& report) {
  std::string html = kHead + Conditions(report);
  if (report.failures.empty()) html += "<p><b>Passed.</b></p>\n";
  for (const std::string& failure : report.failures) {
    absl::StrAppend(&html, "<p class='failed'><b>Failed:</b> ", Escape(failure),
                    ".</p>\n");
  }
  std::vector<LevelResult> answered = report.levels;
  std::erase_if(answered, [](const LevelResult& result) {
    return result.throughput == 0 || Latency(result, 0.5) == 0;
  });
  if (!answered.empty()) html += Chart(answered).Draw();
  return absl::StrCat(html, ToHtml(ResultTable(report)),
                      ToHtml(ErrorTable(report)), "</html>\n");
}

}  // namespace tensord::client::load
