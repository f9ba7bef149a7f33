// The log: one line on standard error for each event.

#ifndef TENSORD_SERVER_TELEMETRY_LOG_H_
#define TENSORD_SERVER_TELEMETRY_LOG_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace tensord {

enum class LogFormat { kText, kJson };

// Routes Abseil's LOG(), which gRPC uses too. Call it once.
//
// A thread of its own does the writing, so a reader that stalls holds up nobody
// else. Once 1 MiB is waiting for it, further lines are dropped and counted.
void StartLogging(LogFormat format);

// While it lives, this thread's lines have these fields too, unless empty.
class LogFields {
 public:
  using Field = std::pair<std::string_view, std::string_view>;

  explicit LogFields(std::vector<Field> fields);
  LogFields(const LogFields&) = delete;
  LogFields& operator=(const LogFields&) = delete;
  ~LogFields();

 private:
  const std::vector<Field> fields_;
};

// Waits until the lines logged so far have been written.
void FlushLog(Clock::duration within);

int64_t DroppedLogLines();

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_LOG_H_
