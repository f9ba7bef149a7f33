// One gRPC call, unary or streaming. They look the same on the wire, and
// serving both as streams lets the server choose when to read.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_SERVER_CALL_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_SERVER_CALL_H_

#include <grpcpp/generic/callback_generic_service.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/inlined_vector.h"
#include "absl/synchronization/mutex.h"
#include "base/memory_budget.h"
#include "server/frontends/grpc/transport/exchange.h"
#include "server/frontends/grpc/transport/inbox.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/grpc/transport/read_gate.h"

namespace tensord::rpc {

// A stream with this many requests unanswered is not read.
inline constexpr int kMaxInFlight = 64;

// Thread-safe. It finishes exactly once, after all its exchanges are answered.
class ServerCall final : public grpc::ServerGenericBidiReactor,
                         public Caller,
                         public std::enable_shared_from_this<ServerCall> {
 public:
  // What all calls share. It outlives them.
  struct Shared {
    MemoryBudget& budget;
    ReadGate& gate;
    int64_t max_message_bytes;
    std::function<void(Cancellation&)> cancel;
    std::function<void(ServerCall*)> on_done;
    std::atomic<int64_t> messages = 0;  // Received or sent.
  };

  ServerCall(grpc::GenericCallbackServerContext& context, const Method& method,
             std::shared_ptr<Inbox> inbox, Shared& shared);

  const Method& method() const { return method_; }

  void Start();

  // Ends a stream once what it has read is answered.
  void Drain();

  // Cancels the call if a transfer that began before `cutoff` is unfinished.
  void CancelIfStalled(Clock::time_point cutoff);

  const Cancellation& cancellation() const override { return cancellation_; }
  bool past_deadline() const override;
  bool is_local() const override;
  std::string peer() const override;
  std::string_view path() const override {
    return std::string_view(context_.method()).substr(1);
  }
  std::string_view header(std::string_view name) const override;

 private:
  // The state of the oldest message in the inbox, in order.
  enum class Input {
    kIdle,     // Not begun, or the stream has no room for it.
    kWaiting,  // For a turn at the gate.
    kBusy,     // Being read, decompressed or handled.
    kOver,     // No further message will be handled.
  };

  enum class Turn { kNone, kAwaited, kGranted };

  void Respond(int64_t index, absl::StatusOr<wire::Writer> reply) override;
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  // Starts whatever can start now. It follows each change of state.
  void Advance() ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls `then` once the gate has room for `bytes`, unless the call ends.
  // It must lead to Deliver(), which ends the turn.
  void TakeTurn(int64_t bytes, std::function<void()> then)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Decompress(wire::Slices message) ABSL_LOCKS_EXCLUDED(mutex_);
  void Deliver(absl::StatusOr<wire::Slices> message)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Reads or refuses the next message, or returns its size if it needs a turn.
  std::optional<int64_t> AdvanceInput() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AdvanceOutput() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasRoom() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StopReading(absl::Status why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  int64_t max_message_bytes() const;
  absl::Status CheckWorthReading(int64_t size) const;

  grpc::GenericCallbackServerContext& context_;  // Valid until OnDone().
  const Method& method_;
  const std::shared_ptr<Inbox> inbox_;
  Shared& shared_;
  const std::string peer_ =
      context_.peer();  // gRPC forgets it on a cancellation.
  const Clock::time_point start_ = Clock::now();
  Cancellation cancellation_;
  grpc::ByteBuffer incoming_;  // Belongs to the read in progress.

  absl::Mutex mutex_;
  Input input_ ABSL_GUARDED_BY(mutex_) = Input::kIdle;
  Turn turn_ ABSL_GUARDED_BY(mutex_) = Turn::kNone;
  grpc::ByteBuffer outgoing_ ABSL_GUARDED_BY(mutex_);
  // From `first_index_` on. Those not answered yet are empty.
  absl::InlinedVector<std::optional<absl::StatusOr<wire::Slices>>, 1> replies_
      ABSL_GUARDED_BY(mutex_);
  int64_t first_index_ ABSL_GUARDED_BY(mutex_) = 0;
  // Since when the server has waited for the client to send, and to receive.
  Clock::time_point read_start_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point write_start_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);  // To finish with.
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;  // No more replies are sent.
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  bool done_ ABSL_GUARDED_BY(mutex_) = false;
};

// Adds the retry hint to an UNAVAILABLE.
grpc::Status ToGrpc(const absl::Status& status,
                    grpc::CallbackServerContext& context);

// The value of a request header, or an empty string.
std::string_view Header(const grpc::CallbackServerContext& context,
                        std::string_view name);

// Both take `peer` as gRPC spells it: "ipv6:%5B::1%5D:40000".
bool IsLocalPeer(std::string_view peer);
std::string PlainPeer(std::string_view peer);  // "[::1]:40000", as HTTP's.

// Traces and logs a call that ends before any handler has seen it.
void ReportRefusal(const grpc::GenericCallbackServerContext& context,
                   std::string_view peer, const absl::Status& why,
                   Clock::duration age);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_SERVER_CALL_H_
