#include "server/frontends/grpc/transport/health.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "grpc/health/v1/health.pb.h"
#include "server/frontends/common/failures.h"

namespace tensord::rpc {
namespace {

using ::grpc::health::v1::HealthCheckRequest;
using ::grpc::health::v1::HealthCheckResponse;

HealthCheckResponse HealthOf(bool known_service, bool serving) {
  HealthCheckResponse response;
  response.set_status(!known_service ? HealthCheckResponse::SERVICE_UNKNOWN
                      : serving      ? HealthCheckResponse::SERVING
                                     : HealthCheckResponse::NOT_SERVING);
  return response;
}

}  // namespace

Methods HealthService::AddTo(Methods methods) {
  Method check = SimpleMethod<HealthCheckRequest>(
      [this](const HealthCheckRequest& request,
             const Caller&) -> absl::StatusOr<HealthCheckResponse> {
        if (!Knows(request.service())) {
          return absl::NotFoundError(
              absl::StrCat("service: there is no ", Quote(request.service())));
        }
        const absl::MutexLock lock(mutex_);
        return HealthOf(/*known_service=*/true, serving_);
      });
  check.needs_token = check.counted = false;
  methods["/grpc.health.v1.Health/Check"] = std::move(check);
  methods["/grpc.health.v1.Health/Watch"] = {
      .handle = [this](
                    const Message& message,
                    Exchange exchange) { Watch(message, std::move(exchange)); },
      .needs_token = false,
      .streams_replies = true,
      .counted = false};
  return methods;
}

void HealthService::SetServing(bool serving) {
  const absl::MutexLock lock(mutex_);
  if (std::exchange(serving_, serving) == serving) return;
  for (Watcher& watcher : watchers_) {
    if (!watcher.known_service) continue;
    watcher.exchange.Send(wire::Writer(HealthOf(true, serving)));
  }
}

void HealthService::Sweep() {
  const absl::MutexLock lock(mutex_);
  watchers_.remove_if([](Watcher& watcher) {
    const bool gone = watcher.exchange.caller().cancellation().requested;
    if (gone) watcher.exchange.Fail(Cancelled());
    return gone;
  });
}

void HealthService::Stop() {
  const absl::MutexLock lock(mutex_);
  stopped_ = true;
  for (Watcher& watcher : watchers_) watcher.exchange.Fail(Stopping());
  watchers_.clear();
}

bool HealthService::Knows(const std::string& service) const {
  return service.empty() || std::ranges::count(services_, service) > 0;
}

void HealthService::Watch(const Message& message, Exchange exchange) {
  HealthCheckRequest request;
  if (absl::Status status = Parse(message, request); !status.ok()) {
    return exchange.Fail(std::move(status));
  }
  const bool known = Knows(request.service());
  const absl::MutexLock lock(mutex_);
  exchange.Send(wire::Writer(HealthOf(known, serving_)));
  if (stopped_) return exchange.Fail(Stopping());
  watchers_.push_back({known, std::move(exchange)});
}

}  // namespace tensord::rpc
