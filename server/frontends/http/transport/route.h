// The table of what is answered over HTTP.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_ROUTE_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_ROUTE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/frontends/http/transport/message.h"
#include "server/runtime/scheduler/job.h"
#include "server/telemetry/metrics.h"
#include "server/telemetry/timeline.h"

namespace tensord::http {

struct Route;

// One request and the duty to answer it. Call Reply() or Fail() exactly once,
// from any thread.
class Exchange {
 public:
  using Deliver = absl::AnyInvocable<void(Response)>;

  // The references must last until `deliver` is called.
  Exchange(const Route& route, Request request,
           const Cancellation& cancellation, const Memory& memory,
           Deliver deliver)
      : route_(route),
        request_(std::move(request)),
        cancellation_(cancellation),
        memory_(memory),
        deliver_(std::move(deliver)) {}
  Exchange(Exchange&&) = default;

  Request& request() { return request_; }
  const Cancellation& cancellation() const { return cancellation_; }
  const Memory& memory() const { return memory_; }
  Clock::duration age() const { return Clock::now() - arrival_; }

  // Traces the request, and logs a few failures.
  void Report(std::string_view model, std::string_view id,
              const absl::Status& outcome, const Timeline& timeline) const;

  void Reply(Response response);
  void Fail(const absl::Status& why);

 private:
  const Route& route_;
  Request request_;
  const Cancellation& cancellation_;
  const Memory& memory_;
  Deliver deliver_;
  Clock::time_point arrival_ = Clock::now();
};

// {"error": "..."}, as the inference protocol has it.
std::string DescribeError(const absl::Status& why);

struct Route {
  // The status, the headers and the body for an error.
  Response Refusal(const absl::Status& why) const;

  std::string_view method;  // "GET" also answers HEAD.
  std::string path;         // "/v2/models/{model}/infer".

  // Must not block. It has its own thread for a large or compressed body.
  std::function<void(Exchange)> handle;

  bool needs_token = true;

  // Counts the requests that end before `handle` has seen them. Set for just
  // the routes that run a model: the others take only small bodies.
  std::shared_ptr<RequestMetrics> refusals;

  // The header that says where a body's tensors start. May be empty.
  std::string_view offset_header;

  bool compresses = false;  // If the client accepts that.
  std::string (*describe_error)(const absl::Status&) = DescribeError;
};

using Routes = std::vector<Route>;

// Traces and logs a request that ends before its route's handler has seen it.
void ReportRefusal(const Route& route, const Request& request,
                   const absl::Status& why, Clock::duration age);

// Fills in the arguments and the query of `request`. If only another method has
// that path, it returns that route; if none, null.
const Route* FindRoute(const Routes& routes, std::string_view method,
                       std::string_view target, Request& request);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_ROUTE_H_
