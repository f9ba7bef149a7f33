#include <functional>

#include "server/frontends/http/api/routes.h"

namespace tensord::http {
namespace {

Route Probe(std::string path, std::function<bool()> passes,
            const char* failure) {
  return {.method = "GET",
          .path = std::move(path),
          .handle =
              [passes = std::move(passes), failure](Exchange exchange) {
                const bool ok = passes();
                exchange.Reply({.status = ok ? 200 : 503,
                                .content_type = "text/plain",
                                .text = ok ? "ok\n" : failure});
              },
          .needs_token = false};
}

}  // namespace

void AddProbeRoutes(Metrics& metrics, const protocol::ServerState& server,
                    Routes& routes) {
  routes.push_back(
      {"GET", "/metrics", [&metrics](Exchange exchange) {
         exchange.Reply(
             {.content_type = "text/plain; version=0.0.4; charset=utf-8",
              .text = metrics.Scrape()});
       }});
  routes.push_back(Probe("/healthz", server.live, "stalled\n"));
  routes.push_back(Probe("/readyz", server.ready, "not ready\n"));
}

}  // namespace tensord::http
