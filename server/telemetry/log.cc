#include "server/telemetry/log.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "base/quote.h"
#include "nlohmann/json.hpp"

namespace tensord {
namespace {

constexpr size_t kMaxQueuedBytes = 1 << 20;

// While the reader keeps up, LOG() waits for its line, so that the log is
// complete when a reply arrives or the process dies. A stall costs this once.
constexpr absl::Duration kLongestWrite = absl::Milliseconds(50);

// A JSON string. Bytes that are not UTF-8 become replacement characters.
std::string Escape(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false,
                                   nlohmann::json::error_handler_t::replace);
}

thread_local absl::Span<const LogFields::Field> thread_fields;

std::string FormatFields(LogFormat format) {
  std::string text;
  for (const auto& [name, value] : thread_fields) {
    if (value.empty()) continue;
    format == LogFormat::kJson
        ? absl::StrAppend(&text, ",", Escape(name), ":",
                          Escape(value.substr(0, 256)))
        : absl::StrAppend(&text, " ", name, "=", Quote(value));
  }
  return text;
}

std::string FormatLine(LogFormat format, absl::Time when,
                       absl::LogSeverity severity, std::string_view message) {
  const std::string time =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", when, absl::UTCTimeZone());
  const std::string level =
      absl::AsciiStrToLower(absl::LogSeverityName(severity));
  if (format == LogFormat::kJson) {
    return absl::StrCat(R"({"time":")", time, R"(","level":")", level,
                        R"(","message":)", Escape(message),
                        FormatFields(format), "}\n");
  }
  std::string line =
      absl::StrCat(time, " ", level, ": ", message, FormatFields(format));
  for (char& c : line) {
    if (absl::ascii_iscntrl(c)) c = ' ';
  }
  return line + "\n";
}

// Gives up if standard error is closed or its disk is full.
void WriteToStderr(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable = {STDERR_FILENO, POLLOUT};
      poll(&writable, 1, /*timeout=*/-1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

// Lives as long as the process.
class QueueingSink final : public absl::LogSink {
 public:
  explicit QueueingSink(LogFormat format) : format_(format) {
    std::thread([this] { WriteForever(); }).detach();
  }

  void Send(const absl::LogEntry& entry) override {
    std::string line = FormatLine(format_, entry.timestamp(),
                                  entry.log_severity(), entry.text_message());
    const absl::MutexLock lock(mutex_);
    if (queued_bytes_ >= kMaxQueuedBytes) {
      ++dropped_;
      return;
    }
    const bool keeping_up = is_idle();
    Enqueue(std::move(line));
    if (keeping_up) AwaitIdle(kLongestWrite);
  }

  void FlushWithin(absl::Duration timeout) {
    const absl::MutexLock lock(mutex_);
    AwaitIdle(timeout);
  }

  int64_t dropped() const {
    const absl::MutexLock lock(mutex_);
    return dropped_;
  }

 private:
  bool is_idle() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return queued_bytes_ == 0;
  }

  bool has_lines() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !lines_.empty();
  }

  void AwaitIdle(absl::Duration timeout) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    mutex_.AwaitWithTimeout(absl::Condition(this, &QueueingSink::is_idle),
                            timeout);
  }

  void Enqueue(std::string line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    queued_bytes_ += line.size();
    lines_.push_back(std::move(line));
  }

  void WriteForever() {
    const absl::MutexLock lock(mutex_);
    for (int64_t reported = 0;;) {
      mutex_.Await(absl::Condition(this, &QueueingSink::has_lines));
      const std::string line = std::move(lines_.front());
      lines_.pop_front();
      mutex_.unlock();
      WriteToStderr(line);
      mutex_.lock();
      queued_bytes_ -= line.size();
      if (!is_idle() || dropped_ == reported) continue;
      Enqueue(FormatLine(
          format_, absl::Now(), absl::LogSeverity::kWarning,
          absl::StrCat(dropped_ - std::exchange(reported, dropped_),
                       " lines were dropped while the log was not read")));
    }
  }

  const LogFormat format_;
  mutable absl::Mutex mutex_;
  std::deque<std::string> lines_ ABSL_GUARDED_BY(mutex_);
  // With the line that is being written.
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
};

QueueingSink* log_sink = nullptr;

}  // namespace

void StartLogging(LogFormat format) {
  absl::InitializeLog();
  // Abseil's own sink would write from the caller's thread.
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  log_sink = new QueueingSink(format);
  absl::AddLogSink(log_sink);
}

LogFields::LogFields(std::vector<Field> fields) : fields_(std::move(fields)) {
  thread_fields = fields_;
}

LogFields::~LogFields() { thread_fields = {}; }

void FlushLog(Clock::duration within) {
  if (log_sink != nullptr) log_sink->FlushWithin(absl::FromChrono(within));
}

int64_t DroppedLogLines() {
  return log_sink == nullptr ? 0 : log_sink->dropped();
}

}  // namespace tensord
