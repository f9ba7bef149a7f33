// The HTTP endpoints: /metrics, /healthz and /readyz.

#ifndef TENSORD_SERVER_TELEMETRY_PROBES_H_
#define TENSORD_SERVER_TELEMETRY_PROBES_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace tensord {

// Answers on threads of its own, so a busy server still shows signs of life.
class ProbeServer {
 public:
  struct Sources {
    std::function<std::string()> metrics;
    std::function<bool()> live;
    std::function<bool()> ready;
  };

  // Port 0 picks a free one. Serves until destroyed.
  static absl::StatusOr<std::unique_ptr<ProbeServer>> Start(
      const std::string& host, int port, const Sources& sources);

  ~ProbeServer();

  int port() const { return port_; }

 private:
  ProbeServer();

  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
  int port_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_PROBES_H_
