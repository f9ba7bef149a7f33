// One gRPC call, unary or streaming. They look the same on the wire, and
// serving both as streams lets the server choose when to read.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CALL_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CALL_H_

#include <grpcpp/generic/callback_generic_service.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "base/memory_budget.h"
#include "server/frontends/grpc/transport/exchange.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/grpc/transport/read_gate.h"
#include "server/runtime/scheduler/scheduler.h"

namespace tensord::rpc {

// A stream with this many requests unanswered is not read.
inline constexpr int kMaxInFlight = 64;

// A stream's HTTP/2 window. This much arrives unasked, so it needs no turn. It
// is also what each refusal wastes, which tests/soak/test_capacity.py feels.
inline constexpr int kUngatedBytes = 64 << 10;

// Thread-safe. It finishes exactly once, after all its exchanges are answered.
class Call final : public grpc::ServerGenericBidiReactor,
                   public Caller,
                   public std::enable_shared_from_this<Call> {
 public:
  // What all calls share. It outlives them.
  struct Host {
    Scheduler& scheduler;
    MemoryBudget& budget;
    int64_t max_message_bytes;
    std::function<void(Call*)> on_done;
    ReadGate gate;
    PeerSizes sizes;
    std::atomic<int64_t> messages = 0;  // Received or sent.
  };

  Call(grpc::CallbackServerContext& context, const Method& method, Host& host);

  void Start();

  // Ends a stream once what it has read is answered.
  void Drain();

  // Cancels the call if a transfer that began before `cutoff` is unfinished.
  void CancelIfStalled(Clock::time_point cutoff);

  const Cancellation& cancellation() const override { return cancellation_; }
  bool past_deadline() const override;
  bool is_local() const override;
  std::string_view header(std::string_view name) const override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  enum class Input {
    kIdle,
    kWaiting,  // For a turn at the gate.
    kBusy,     // Being read or handled.
    kOver,
  };

  void Respond(int64_t turn, absl::StatusOr<wire::Writer> reply) override;
  void OnTurn(bool admitted);
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  // Starts whatever can start now. Everything below needs the lock.
  void Advance(Lock lock);
  bool HasRoom() const;
  std::optional<int64_t> GuessSize();
  void Read();
  void Write();
  void StopReading(absl::Status why);

  grpc::CallbackServerContext& context_;
  const Method& method_;
  Host& host_;
  const std::string peer_;  // Only if the messages carry tensors.
  const Clock::time_point start_ = Clock::now();
  Cancellation cancellation_;
  grpc::ByteBuffer incoming_;

  std::mutex mutex_;
  Input input_ = Input::kIdle;
  bool at_gate_ = false;
  grpc::ByteBuffer outgoing_;
  // From turn `first_turn_` on. Those not answered yet are empty.
  absl::InlinedVector<std::optional<absl::StatusOr<wire::Slices>>, 1> replies_;
  int64_t first_turn_ = 0;
  std::optional<Clock::time_point> transfer_start_;
  absl::Status status_;  // To finish with.
  bool writing_ = false;
  bool broken_ = false;  // No further reply will be sent.
  bool finished_ = false;
  bool done_ = false;
};

// Adds the retry hint to an UNAVAILABLE.
grpc::Status ToGrpc(const absl::Status& status,
                    grpc::CallbackServerContext& context);

// The value of a request header, or an empty string.
std::string_view Header(const grpc::CallbackServerContext& context,
                        std::string_view name);

// `peer` as gRPC spells it: "ipv4:127.0.0.1:40000".
bool IsLocalPeer(std::string_view peer);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CALL_H_
