#include "server/telemetry/probes.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "httplib.h"

namespace tensord {
namespace {

httplib::Server::Handler Probe(const std::function<bool()>& passes,
                               const char* failure) {
  return
      [passes, failure](const httplib::Request&, httplib::Response& response) {
        const bool ok = passes();
        response.status = ok ? 200 : 503;
        response.set_content(ok ? "ok\n" : failure, "text/plain");
      };
}

// "::" means every interface, of both families. As gRPC does, this reads it as
// "0.0.0.0" where the kernel has no IPv6.
std::string UsableHost(const std::string& host) {
  if (host != "::") return host;
  const int trial = socket(AF_INET6, SOCK_STREAM, 0);
  if (trial < 0) return "0.0.0.0";
  close(trial);
  return host;
}

}  // namespace

ProbeServer::ProbeServer() : server_(std::make_unique<httplib::Server>()) {}

ProbeServer::~ProbeServer() { server_->stop(); }

absl::StatusOr<std::unique_ptr<ProbeServer>> ProbeServer::Start(
    const std::string& host, int port, const Sources& sources) {
  std::unique_ptr<ProbeServer> probes(new ProbeServer);
  httplib::Server& server = *probes->server_;
  server.Get("/metrics", [metrics = sources.metrics](
                             const httplib::Request&,
                             httplib::Response& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
  server.Get("/healthz", Probe(sources.live, "stalled\n"));
  server.Get("/readyz", Probe(sources.ready, "not ready\n"));

  // A connection holds a thread, so none may stay long.
  server.new_task_queue = [] {
    return new httplib::ThreadPool(/*n=*/2, /*max_n=*/32, /*mqr=*/256);
  };
  server.set_keep_alive_max_count(1)
      .set_keep_alive_timeout(1)
      .set_read_timeout(1)
      .set_write_timeout(2)
      .set_payload_max_length(1024);
  // The default, SO_REUSEPORT, would let a second server share the port.
  server.set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });

  const std::string usable = UsableHost(host);
  errno = 0;
  probes->port_ = port == 0 ? server.bind_to_any_port(usable)
                            : (server.bind_to_port(usable, port) ? port : -1);
  if (probes->port_ < 0) {
    return absl::UnavailableError(errno == 0 ? "no such host"
                                             : std::strerror(errno));
  }
  probes->thread_ = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
  return probes;
}

}  // namespace tensord
