// One request message and the duty to answer it. Services see calls only
// through these, so they can be tested without a network.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_EXCHANGE_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_EXCHANGE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/frontends/grpc/wire/reader.h"
#include "server/frontends/grpc/wire/writer.h"
#include "server/runtime/scheduler/job.h"
#include "server/telemetry/metrics.h"
#include "server/telemetry/timeline.h"

namespace tensord::rpc {

// The bytes of a request. Shared, since it may carry many tensors.
using Message = std::shared_ptr<const wire::Slices>;

// The client's side of a call. Thread-safe, and usable while any of the call's
// exchanges is unanswered.
class Caller {
 public:
  virtual ~Caller() = default;

  virtual const Cancellation& cancellation() const = 0;
  virtual bool past_deadline() const = 0;

  // Whether it came over a Unix socket or loopback.
  virtual bool is_local() const = 0;

  // For the log and for traces.
  virtual std::string peer() const { return ""; }
  virtual std::string_view path() const { return ""; }

  // Empty if the call has no such header.
  virtual std::string_view header(std::string_view name) const = 0;

 private:
  friend class Exchange;

  // An error ends the call, after the replies with lower indices.
  virtual void Respond(int64_t index, absl::StatusOr<wire::Writer> reply) = 0;
};

// Call Reply() or Fail() exactly once, from any thread.
class Exchange {
 public:
  Exchange(std::shared_ptr<Caller> caller, int64_t index)
      : caller_(std::move(caller)), index_(index) {}
  Exchange(Exchange&&) = default;
  ~Exchange();

  const Caller& caller() const { return *caller_; }
  Clock::duration age() const { return Clock::now() - arrival_; }

  // Counts one request of this message in `metrics`, traces it, and logs a few
  // failures.
  void Count(RequestMetrics& metrics, const absl::Status& outcome,
             std::string_view model = "", std::string_view id = "",
             const Timeline& timeline = {}) const;

  void Reply(wire::Writer reply);
  void Fail(absl::Status why);

  // Replies, and stays open. Only for a Method that `streams_replies`.
  void Send(wire::Writer reply);

 private:
  std::shared_ptr<Caller> caller_;
  int64_t index_;
  Clock::time_point arrival_ = Clock::now();
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_EXCHANGE_H_
