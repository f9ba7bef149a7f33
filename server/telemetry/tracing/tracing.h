// Traces, sent by OTLP over gRPC. docs/operations.md lists the variables.
//
// A request's spans are all made once it has ended, from the times that it
// kept. So nothing else knows of OpenTelemetry, and no context follows it
// between threads.

#ifndef TENSORD_SERVER_TELEMETRY_TRACING_TRACING_H_
#define TENSORD_SERVER_TELEMETRY_TRACING_TRACING_H_

#include <string_view>

#include "absl/status/status.h"
#include "base/clock.h"
#include "server/telemetry/timeline.h"

namespace tensord {

// Call it once. It switches tracing on if the OTEL_* variables ask for traces,
// and logs what it makes of them. They never keep the server from starting.
void StartTracing(std::string_view version);

bool IsTracing();

struct TracedRequest {
  // "inference.GRPCInferenceService/ModelInfer", or "POST" with a `route`.
  std::string_view method;
  std::string_view route;  // Empty for gRPC.
  int http_status = 0;
  std::string_view traceparent;
  std::string_view tracestate;
  std::string_view model;
  std::string_view id;
  std::string_view peer;  // HOST:PORT, [HOST]:PORT or unix:PATH.
  Clock::duration age;
};

// For a request that has just ended. Thread-safe, and does not block.
void Trace(const TracedRequest& request, const absl::Status& outcome,
           const Timeline& timeline);

void FlushTraces(Clock::duration within);

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_TRACING_TRACING_H_
