// The standard process_* metrics, which prometheus-cpp does not provide.

#ifndef TENSORD_SERVER_TELEMETRY_PROCESS_H_
#define TENSORD_SERVER_TELEMETRY_PROCESS_H_

#include "server/telemetry/metrics.h"

namespace tensord {

void ExportProcessMetrics(Metrics& metrics);

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_PROCESS_H_
