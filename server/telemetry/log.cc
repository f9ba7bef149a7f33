#include "server/telemetry/log.h"

#include <cstdio>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "nlohmann/json.hpp"

namespace tensord {
namespace {

// A JSON string. Bytes that are not UTF-8 become replacement characters.
std::string Escape(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false,
                                   nlohmann::json::error_handler_t::replace);
}

class LineSink final : public absl::LogSink {
 public:
  explicit LineSink(LogFormat format) : format_(format) {}

  void Send(const absl::LogEntry& entry) override {
    const std::string time = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%E3SZ", entry.timestamp(), absl::UTCTimeZone());
    const std::string level =
        absl::AsciiStrToLower(absl::LogSeverityName(entry.log_severity()));
    std::string line;
    if (format_ == LogFormat::kJson) {
      line = absl::StrCat(R"({"time":")", time, R"(","level":")", level,
                          R"(","message":)", Escape(entry.text_message()), "}");
    } else {
      line = absl::StrCat(time, " ", level, ": ", entry.text_message());
      for (char& c : line) {
        if (absl::ascii_iscntrl(c)) c = ' ';
      }
    }
    std::fprintf(stderr, "%s\n", line.c_str());
  }

 private:
  LogFormat format_;
};

}  // namespace

void StartLogging(LogFormat format) {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new LineSink(format));
}

}  // namespace tensord
