#include "server/frontends/grpc/transport/inbox.h"

#include <algorithm>
#include <utility>

#include "server/frontends/grpc/transport/frame_scanner.h"

namespace tensord::rpc {

void Inbox::Subscribe(std::function<void()> on_change) {
  const absl::MutexLock lock(mutex_);
  on_change_ = std::move(on_change);
}

bool Inbox::Append(absl::Span<const uint8_t> bytes) {
  const absl::MutexLock lock(mutex_);
  const bool was_empty = messages_.empty();
  FindPrefixes(bytes);
  Charge();
  return on_change_ && (was_empty != messages_.empty() || excess_ > 0);
}

bool Inbox::Close() {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
  return on_change_ && messages_.empty();
}

void Inbox::BeginTurn() {
  const absl::MutexLock lock(mutex_);
  has_turn_ = !messages_.empty();
  overdraft_ = kOverdraft;
  Charge();
}

bool Inbox::EndTurn(int64_t overdraft) {
  const absl::MutexLock lock(mutex_);
  if (std::exchange(has_turn_, false)) overdraft_ = overdraft;
  Charge();
  return on_change_ && excess_ > 0;
}

void Inbox::Notify() const {
  absl::ReleasableMutexLock lock(mutex_);
  const std::function<void()> on_change = on_change_;
  lock.Release();
  on_change();
}

Inbox::State Inbox::state() const {
  const absl::MutexLock lock(mutex_);
  State state = {.closed = closed_, .received = received_, .excess = excess_};
  if (!messages_.empty()) {
    state.next = messages_.front();
    state.arrived = received_ >= next_end();
    state.missing = std::max<int64_t>(next_end() - received_, 0);
  }
  return state;
}

void Inbox::Pop() {
  const absl::MutexLock lock(mutex_);
  consumed_ = next_end();
  messages_.erase(messages_.begin());
  has_turn_ = false;
  overdraft_ = kOverdraft;
  Charge();
}

void Inbox::FindPrefixes(absl::Span<const uint8_t> bytes) {
  const int64_t start = received_;
  received_ += std::ssize(bytes);
  for (int64_t at = std::max(start, prefix_start_); at < received_;
       at = std::max(at + 1, prefix_start_)) {
    prefix_[at - prefix_start_] = bytes[at - start];
    if (at + 1 < prefix_start_ + MessagePrefix::kBytes) continue;
    const uint32_t size = ReadBigEndian(absl::MakeSpan(prefix_).subspan(1));
    messages_.push_back({size, /*compressed=*/prefix_[0] != 0});
    prefix_start_ = at + 1 + size;
  }
}

int64_t Inbox::next_end() const {
  return consumed_ + MessagePrefix::kBytes + messages_.front().size;
}

void Inbox::Charge() {
  const int64_t held = received_ - (has_turn_ ? next_end() : consumed_);
  excess_ = std::max<int64_t>(held - kFreeBytes, 0) - charged_.bytes();
  if (excess_ > 0) {
    absl::StatusOr<Reservation> more = backlog_.Reserve(excess_, overdraft_);
    if (!more.ok()) return;
    charged_.Absorb(*std::move(more));
  } else {
    charged_.Split(-excess_);  // Given back at once.
  }
  excess_ = 0;
}

}  // namespace tensord::rpc
