#include "server/frontends/grpc/transport/server_call.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "server/frontends/common/failures.h"
#include "server/frontends/grpc/transport/endpoint_filter.h"
#include "server/frontends/grpc/transport/inflate.h"

namespace tensord::rpc {
namespace {

// A stream is not read while its client has this much still to receive.
constexpr size_t kMaxUnsentBytes = 4 << 20;

// A message that the backlog has refused goes on arriving until the replies
// before it have been sent. Past this many bytes, they are given up.
constexpr int64_t kMaxExcessBytes = 4 << 20;

// A message is decompressed this far without a turn. A thread does one at a
// time and hands it on, so they cannot pile up.
constexpr int64_t kMaxInflatedAtOnce = 1 << 20;

constexpr Clock::time_point kNever = Clock::time_point::max();

// Errors and echoed ids were never admitted, yet take memory until they are
// read. They may overdraw the budget, since a full one is what many report.
absl::StatusOr<wire::Slices> Seal(absl::StatusOr<wire::Writer> reply,
                                  MemoryBudget& budget) {
  constexpr int64_t kNegligible = 1 << 10;
  constexpr int64_t kOverdraft = 16 << 20;
  if (!reply.ok()) return reply.status();
  if (const int64_t bytes = reply->unreserved_bytes(); bytes > kNegligible) {
    absl::StatusOr<Reservation> reservation = budget.Reserve(bytes, kOverdraft);
    if (!reservation.ok()) return reservation.status();
    reply->Hold(*std::move(reservation));
  }
  return std::move(*reply).Finish();
}

absl::Status Busy() {
  return absl::UnavailableError(
      "memory: too many large requests are arriving (--memory-budget); try "
      "again");
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status,
                    grpc::CallbackServerContext& context) {
  if (absl::IsUnavailable(status)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms",
                                absl::StrCat(RetryAfterMs()));
  }
  // Clients drop a status whose headers are over 8 KiB, escapes included.
  constexpr size_t kMaxMessage = 2048;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxMessage))};
}

std::string_view Header(const grpc::CallbackServerContext& context,
                        std::string_view name) {
  const auto& headers = context.client_metadata();
  const auto found = headers.find({name.data(), name.size()});
  if (found == headers.end()) return {};
  return {found->second.data(), found->second.size()};
}

bool IsLocalPeer(std::string_view peer) {
  constexpr std::string_view kPrefixes[] = {
      "unix:", "unix-abstract:", "ipv4:127.", "ipv6:%5B::1%5D",
      "ipv6:%5B::ffff:127."};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return peer.starts_with(prefix);
  });
}

std::string PlainPeer(std::string_view peer) {
  if (absl::ConsumePrefix(&peer, "ipv6:%5B::ffff:"))
    return absl::StrReplaceAll(peer, {{"%5D", ""}});
  return absl::StrReplaceAll(peer,
                             {{"ipv4:", ""}, {"ipv6:%5B", "["}, {"%5D", "]"}});
}

void ReportRefusal(const grpc::GenericCallbackServerContext& context,
                   std::string_view peer, const absl::Status& why,
                   Clock::duration age) {
  Report({.method = std::string_view(context.method()).substr(1),
          .peer = PlainPeer(peer),
          .age = age},
         [&](std::string_view name) { return Header(context, name); }, why, {});
}

ServerCall::ServerCall(grpc::GenericCallbackServerContext& context,
                       const Method& method, std::shared_ptr<Inbox> inbox,
                       Shared& shared)
    : context_(context),
      method_(method),
      inbox_(std::move(inbox)),
      shared_(shared),
      // Between its messages, a stream may be silent for as long as it likes.
      read_start_(method.streams ? kNever : start_),
      write_start_(kNever) {}

void ServerCall::Start() {
  inbox_->Subscribe([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Advance();
  });
  Advance();
}

void ServerCall::Drain() {
  if (!method_.streams) return;
  {
    const absl::MutexLock lock(mutex_);
    StopReading(Stopping());
  }
  Advance();
}

void ServerCall::CancelIfStalled(Clock::time_point cutoff) {
  const absl::MutexLock lock(mutex_);
  if (done_ || std::min(read_start_, write_start_) >= cutoff) return;
  read_start_ = write_start_ = kNever;
  LogFailure(
      absl::DeadlineExceededError("the client was too slow to send or receive "
                                  "a message (--transfer-timeout)"),
      {.id = header("x-request-id"), .peer = peer()});
  context_.TryCancel();
}

bool ServerCall::past_deadline() const {
  // The client's own timer runs ahead of ours by the time the call took to
  // come.
  constexpr auto kSlack = std::chrono::milliseconds(10);
  return context_.deadline() <= std::chrono::system_clock::now() + kSlack;
}

bool ServerCall::is_local() const { return IsLocalPeer(peer_); }

std::string ServerCall::peer() const { return PlainPeer(peer_); }

std::string_view ServerCall::header(std::string_view name) const {
  return Header(context_, name);
}

void ServerCall::Respond(int64_t index, absl::StatusOr<wire::Writer> reply) {
  const bool more = method_.streams_replies && reply.ok();
  absl::StatusOr<wire::Slices> slices = Seal(std::move(reply), shared_.budget);
  {
    const absl::MutexLock lock(mutex_);
    replies_[index - first_index_] = std::move(slices);
    if (more) replies_.emplace_back();
  }
  Advance();
}

void ServerCall::OnReadDone(bool ok) {
  wire::Slices message;
  const std::optional<MessagePrefix> prefix = inbox_->state().next;
  ok = ok && prefix && prefix->size == incoming_.Length() &&
       incoming_.Dump(&message).ok();
  incoming_.Clear();
  ++shared_.messages;
  {
    const absl::MutexLock lock(mutex_);
    read_start_ = kNever;
    if (!ok) {
      StopReading(method_.streams
                      ? absl::OkStatus()
                      : absl::CancelledError("no whole request arrived"));
    }
  }
  if (!ok) return Deliver(Cancelled());
  if (prefix->compressed) return Decompress(std::move(message));
  Deliver(std::move(message));
}

void ServerCall::OnWriteDone(bool ok) {
  ++shared_.messages;
  {
    const absl::MutexLock lock(mutex_);
    writing_ = false;
    write_start_ = kNever;
    outgoing_.Clear();
    if (!ok) {
      broken_ = true;
      StopReading(absl::CancelledError());
    }
  }
  Advance();
}

void ServerCall::OnCancel() {
  absl::ReleasableMutexLock lock(mutex_);
  broken_ = true;
  StopReading(absl::CancelledError());
  const bool has_requests = !replies_.empty();
  lock.Release();
  Advance();
  if (has_requests) shared_.cancel(cancellation_);
}

void ServerCall::OnDone() {
  absl::ReleasableMutexLock lock(mutex_);
  done_ = true;
  outgoing_.Clear();
  const bool waiting = turn_ == Turn::kAwaited;
  lock.Release();
  if (waiting) shared_.gate.Leave(*inbox_, Clock::now());
  shared_.on_done(this);
}

void ServerCall::Advance() {
  absl::ReleasableMutexLock lock(mutex_);
  AdvanceOutput();  // It may make room for input,
  const std::optional<int64_t> size = AdvanceInput();
  AdvanceOutput();  // whose end may finish the call.
  lock.Release();
  if (!size) return;
  TakeTurn(*size, [this] {
    absl::ReleasableMutexLock lock(mutex_);
    if (input_ == Input::kWaiting) return Read();
    lock.Release();
    Deliver(Cancelled());
  });
}

void ServerCall::TakeTurn(int64_t bytes, std::function<void()> then) {
  const auto on_turn = [this, self = shared_from_this(),
                        then = std::move(then)](bool admitted) {
    absl::ReleasableMutexLock lock(mutex_);
    if (!admitted) StopReading(Busy());
    turn_ = admitted ? Turn::kGranted : Turn::kNone;
    const bool wanted = input_ != Input::kOver;
    lock.Release();
    wanted ? then() : Deliver(Cancelled());
  };
  {
    const absl::MutexLock lock(mutex_);
    turn_ = Turn::kAwaited;
  }
  shared_.gate.Enter({inbox_, bytes, /*patient=*/method_.streams, on_turn},
                     Clock::now());
}

void ServerCall::Decompress(wire::Slices message) {
  const auto size = static_cast<int64_t>(wire::View(message).size());
  // Deflate does not state its size, and the bound is mostly far too high.
  if (size <= kMaxInflatedAtOnce) {
    const int64_t limit = std::min(kMaxInflatedAtOnce, max_message_bytes());
    absl::StatusOr<wire::Slices> inflated = Inflate(message, limit);
    if (!absl::IsResourceExhausted(inflated.status()) ||
        limit == max_message_bytes()) {
      message.clear();
      return Deliver(std::move(inflated));
    }
  }
  const int64_t bytes = size + MaxInflatedSize(message, max_message_bytes());
  const auto inflate =
      [this, self = shared_from_this(),
       held = std::make_shared<wire::Slices>(std::move(message))] {
        Deliver(Inflate(std::move(*held), max_message_bytes()));
      };
  // The thread that grants the turn has other things to do.
  TakeTurn(bytes, [inflate] { GetDefaultEventEngine()->Run(inflate); });
}

void ServerCall::Deliver(absl::StatusOr<wire::Slices> message) {
  absl::ReleasableMutexLock lock(mutex_);
  if (!message.ok()) StopReading(message.status());
  const bool has_turn = std::exchange(turn_, Turn::kNone) == Turn::kGranted;
  const bool wanted = input_ == Input::kBusy;
  const int64_t index = first_index_ + std::ssize(replies_);
  if (wanted) replies_.emplace_back();
  if (!method_.streams) input_ = Input::kOver;
  lock.Release();

  // The next read waits for the handler, so that requests are admitted in
  // order.
  const bool whole = message.ok();
  if (wanted) {
    struct Delivered {
      std::shared_ptr<void> kept;
      wire::Slices slices;
    };
    auto delivered = std::make_shared<Delivered>();
    delivered->slices = *std::move(message);
    const wire::Slices& slices = delivered->slices;
    if (has_turn) {
      delivered->kept =
          shared_.gate.Keep(static_cast<int64_t>(wire::View(slices).size()));
    }
    Message shared(delivered, &slices);
    delivered = nullptr;
    method_.handle(std::move(shared), Exchange(shared_from_this(), index));
  }
  if (whole) inbox_->Pop();
  if (has_turn) shared_.gate.Leave(*inbox_, Clock::now());
  {
    const absl::MutexLock lock(mutex_);
    if (input_ == Input::kBusy) input_ = Input::kIdle;
  }
  Advance();
}

std::optional<int64_t> ServerCall::AdvanceInput() {
  if (finished_) return std::nullopt;
  const Inbox::State inbox = inbox_->state();
  if (inbox.excess > 0) StopReading(Busy());
  if (inbox.excess > kMaxExcessBytes && (writing_ || !replies_.empty()) &&
      read_start_ != kNever) {
    context_.TryCancel();
  }
  if (input_ != Input::kIdle || !(inbox.next || inbox.closed) || !HasRoom()) {
    return std::nullopt;
  }
  const int64_t size = inbox.next ? inbox.next->size : 0;
  if (absl::Status status = CheckWorthReading(size); !status.ok()) {
    StopReading(std::move(status));
  } else if (size <= kStreamWindow) {
    Read();
  } else {
    input_ = Input::kWaiting;
    read_start_ = kNever;
    return size;
  }
  return std::nullopt;
}

void ServerCall::AdvanceOutput() {
  if (finished_ || writing_) return;
  while (!replies_.empty() && replies_.front()) {
    const absl::StatusOr<wire::Slices> reply = *std::move(replies_.front());
    replies_.erase(replies_.begin());
    ++first_index_;
    if (broken_) continue;
    if (!reply.ok()) {
      broken_ = true;
      input_ = Input::kOver;
      status_ = reply.status();
      continue;
    }
    grpc::ByteBuffer(reply->data(), reply->size()).Swap(&outgoing_);
    write_start_ = Clock::now();
    grpc::WriteOptions options;
    if (!method_.streams && !method_.streams_replies) {
      finished_ = true;
      return StartWriteAndFinish(&outgoing_, options, grpc::Status::OK);
    }
    // Replies that are ready together share a system call.
    if (!replies_.empty() && replies_.front() && replies_.front()->ok()) {
      options.set_buffer_hint();
    }
    writing_ = true;
    return StartWrite(&outgoing_, options);
  }
  if (input_ == Input::kOver && replies_.empty()) {
    finished_ = true;
    write_start_ = Clock::now();
    Finish(ToGrpc(status_, context_));
  }
}

// A stream that keeps sending is slowed down, which suits it better than
// errors.
bool ServerCall::HasRoom() const {
  const int64_t in_flight = std::ssize(replies_) + writing_;
  if (in_flight == 0) return true;
  size_t unsent = outgoing_.Length();
  for (const auto& reply : replies_) {
    if (reply && reply->ok()) unsent += wire::View(**reply).size();
  }
  return in_flight < kMaxInFlight && unsent < kMaxUnsentBytes &&
         shared_.budget.reserved() <= shared_.budget.capacity() / 4;
}

void ServerCall::Read() {
  input_ = Input::kBusy;
  if (read_start_ == kNever) read_start_ = Clock::now();
  StartRead(&incoming_);
}

void ServerCall::StopReading(absl::Status why) {
  if (std::exchange(input_, Input::kOver) == Input::kOver) return;
  status_ = std::move(why);
  if (method_.refusals && !method_.streams) {
    const Clock::duration age = Clock::now() - start_;
    method_.refusals->Finished(status_.code(), age);
    ReportRefusal(context_, peer_, status_, age);
  }
}

int64_t ServerCall::max_message_bytes() const {
  if (!method_.refusals) return wire::kMaxHeaderBytes;
  return LargestMessage(shared_.budget.capacity(), shared_.max_message_bytes);
}

absl::Status ServerCall::CheckWorthReading(int64_t size) const {
  ABSL_RETURN_IF_ERROR(
      CheckLimit("the message's bytes", size, max_message_bytes()))
          .SetAppend()
      << "; see --max-tensor-size and --memory-budget";
  // Receiving is most of a request's cost: spend none on one that will not fit.
  const int64_t capacity = shared_.budget.capacity();
  if (method_.refusals && !method_.streams && size > kStreamWindow &&
      capacity - shared_.budget.reserved() < std::min(size, capacity / 2)) {
    return Busy();
  }
  return absl::OkStatus();
}

}  // namespace tensord::rpc
