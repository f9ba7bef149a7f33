// The log: one line on standard error for each event.

#ifndef TENSORD_SERVER_TELEMETRY_LOG_H_
#define TENSORD_SERVER_TELEMETRY_LOG_H_

namespace tensord {

enum class LogFormat { kText, kJson };

// Routes Abseil's LOG(), which gRPC uses too. Call it once.
void StartLogging(LogFormat format);

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_LOG_H_
