#include "server/frontends/grpc/transport/call.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tensord::rpc {
namespace {

// A stream is not read while its client leaves this much unread.
constexpr size_t kMaxUnsentBytes = 4 << 20;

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

Call::Call(grpc::CallbackServerContext& context, const Method& method,
           Host& host)
    : context_(context),
      method_(method),
      host_(host),
      peer_(method.refusals ? context.peer() : "") {}

void Call::Start() { Advance(Lock(mutex_)); }

void Call::Drain() {
  if (!method_.streams) return;
  Lock lock(mutex_);
  StopReading(absl::UnavailableError("the server is stopping"));
  Advance(std::move(lock));
}

void Call::CancelIfStalled(Clock::time_point cutoff) {
  const Lock lock(mutex_);
  if (done_ || !transfer_start_ || *transfer_start_ >= cutoff) return;
  transfer_start_.reset();
  LogFailure(
      absl::DeadlineExceededError("the client was too slow to send or receive "
                                  "a message (--transfer-timeout)"));
  context_.TryCancel();
}

bool Call::past_deadline() const {
  // The client's own timer runs ahead of ours by the time the call took to
  // come.
  constexpr auto kSlack = std::chrono::milliseconds(10);
  return context_.deadline() <= std::chrono::system_clock::now() + kSlack;
}

bool Call::is_local() const {
  return IsLocalPeer(peer_.empty() ? context_.peer() : peer_);
}

std::string_view Call::header(std::string_view name) const {
  return Header(context_, name);
}

void Call::Respond(int64_t turn, absl::StatusOr<wire::Writer> reply) {
  absl::StatusOr<wire::Slices> slices = Seal(std::move(reply), host_.budget);
  Lock lock(mutex_);
  replies_[turn - first_turn_] = std::move(slices);
  Advance(std::move(lock));
}

void Call::OnTurn(bool admitted) {
  Lock lock(mutex_);
  if (input_ != Input::kWaiting) return;
  if (admitted) return Read();
  StopReading(Busy());
  Advance(std::move(lock));
}

void Call::OnReadDone(bool ok) {
  auto message = std::make_shared<wire::Slices>();
  ok = ok && incoming_.Dump(message.get()).ok();
  if (ok && method_.refusals) {
    host_.sizes.Learn(peer_, static_cast<int64_t>(incoming_.Length()));
  }
  incoming_.Clear();
  ++host_.messages;

  Lock lock(mutex_);
  const bool at_gate = std::exchange(at_gate_, false);
  if (!method_.streams) transfer_start_.reset();
  if (!ok) {
    StopReading(method_.streams
                    ? absl::OkStatus()
                    : absl::CancelledError("no whole request arrived"));
  }
  const bool wanted = input_ == Input::kBusy;
  const int64_t turn = first_turn_ + std::ssize(replies_);
  if (wanted) replies_.emplace_back();
  if (!method_.streams) input_ = Input::kOver;
  lock.unlock();

  // The next read waits for the handler, so that requests are admitted in
  // order.
  if (wanted) {
    method_.handle(std::move(message), Exchange(shared_from_this(), turn));
  }
  if (at_gate) host_.gate.Leave(this, Clock::now());

  lock.lock();
  if (input_ == Input::kBusy) input_ = Input::kIdle;
  Advance(std::move(lock));
}

void Call::OnWriteDone(bool ok) {
  ++host_.messages;
  Lock lock(mutex_);
  writing_ = false;
  transfer_start_.reset();
  outgoing_.Clear();
  if (!ok) {
    broken_ = true;
    StopReading(absl::CancelledError());
  }
  Advance(std::move(lock));
}

void Call::OnCancel() {
  Lock lock(mutex_);
  broken_ = true;
  StopReading(absl::CancelledError());
  const bool has_requests = !replies_.empty();
  Advance(std::move(lock));
  if (has_requests) host_.scheduler.Cancel(cancellation_);
}

void Call::OnDone() {
  Lock lock(mutex_);
  done_ = true;
  outgoing_.Clear();
  const bool at_gate = at_gate_;
  lock.unlock();
  if (at_gate) host_.gate.Leave(this, Clock::now());
  host_.on_done(this);
}

void Call::Advance(Lock lock) {
  if (!finished_ && !writing_) Write();
  if (input_ != Input::kIdle || !HasRoom()) return;
  const std::optional<int64_t> bytes = GuessSize();
  if (!bytes) {
    StopReading(Busy());
    return Write();
  }
  if (*bytes <= kUngatedBytes) return Read();
  input_ = Input::kWaiting;
  at_gate_ = true;
  lock.unlock();
  host_.gate.Enter(
      {.id = this,
       .bytes = *bytes,
       .patience = method_.streams            ? ReadGate::Patience::kEndless
                   : host_.sizes.Guess(peer_) ? ReadGate::Patience::kNone
                                              : ReadGate::Patience::kSome,
       .on_turn = [self = shared_from_this()](
                      bool admitted) { self->OnTurn(admitted); }},
      Clock::now());
}

// A stream that keeps sending is slowed down, which suits it better than
// errors.
bool Call::HasRoom() const {
  const int64_t in_flight = std::ssize(replies_) + writing_;
  if (in_flight == 0) return true;
  size_t unsent = outgoing_.Length();
  for (const auto& reply : replies_) {
    if (reply && reply->ok()) unsent += wire::View(**reply).size();
  }
  return in_flight < kMaxInFlight && unsent < kMaxUnsentBytes &&
         host_.budget.reserved() <= host_.budget.capacity() / 4;
}

// Nothing if the next message is not worth reading.
std::optional<int64_t> Call::GuessSize() {
  if (!method_.refusals) return 0;
  const std::optional<int64_t> known = host_.sizes.Guess(peer_);
  // A stream may stay silent for long, so a stranger's gets the benefit.
  if (method_.streams) return known.value_or(0);
  if (!known) {
    return std::min(host_.max_message_bytes, host_.gate.capacity() / 4);
  }
  // Receiving is most of a request's cost: spend none on one that will not fit.
  const int64_t capacity = host_.budget.capacity();
  if (*known > kUngatedBytes &&
      capacity - host_.budget.reserved() < std::min(*known, capacity / 2)) {
    return std::nullopt;
  }
  return known;
}

void Call::Read() {
  input_ = Input::kBusy;
  if (!method_.streams) transfer_start_ = Clock::now();
  StartRead(&incoming_);
}

void Call::Write() {
  while (!replies_.empty() && replies_.front()) {
    const absl::StatusOr<wire::Slices> reply = *std::move(replies_.front());
    replies_.erase(replies_.begin());
    ++first_turn_;
    if (broken_) continue;
    if (!reply.ok()) {
      broken_ = true;
      input_ = Input::kOver;
      status_ = reply.status();
      continue;
    }
    grpc::ByteBuffer(reply->data(), reply->size()).Swap(&outgoing_);
    transfer_start_ = Clock::now();
    grpc::WriteOptions options;
    if (!method_.streams) {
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
    transfer_start_ = Clock::now();
    Finish(ToGrpc(status_, context_));
  }
}

void Call::StopReading(absl::Status why) {
  if (std::exchange(input_, Input::kOver) == Input::kOver) return;
  status_ = std::move(why);
  if (method_.refusals && !method_.streams) {
    method_.refusals->Finished(status_.code(), Clock::now() - start_);
    if (!absl::IsCancelled(status_)) LogFailure(status_);
  }
}

}  // namespace tensord::rpc
