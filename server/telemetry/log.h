// The log: one line on standard error for each event.

#ifndef TENSORD_SERVER_TELEMETRY_LOG_H_
#define TENSORD_SERVER_TELEMETRY_LOG_H_

#include <string>
#include <string_view>

namespace tensord {

enum class LogFormat { kText, kJson };

// Routes Abseil's LOG(), which gRPC uses too. Call it once.
void StartLogging(LogFormat format);

// A client's text, fit for a message: in quotes, escaped and cut short.
std::string Quote(std::string_view text);

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_LOG_H_
