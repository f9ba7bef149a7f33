#include "server/frontends/grpc/transport/read_gate.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tensord::rpc {
namespace {

// A message that is in the backlog through no fault of its sender may overdraw
// it by this much. The rest of the overdraft is kept for new calls.
constexpr int64_t kLeeway = Inbox::kOverdraft / 2;

}  // namespace

struct ReadGate::Callbacks {
  ~Callbacks() {
    for (const std::shared_ptr<Inbox>& inbox : changed) inbox->Notify();
    for (const auto& [on_turn, admitted] : turns) on_turn(admitted);
  }

  std::vector<std::shared_ptr<Inbox>> changed;
  std::vector<std::pair<std::function<void(bool)>, bool>> turns;
};

int64_t LargestMessage(int64_t budget, int64_t max_message_bytes) {
  // Elements that travel as wider numbers outgrow their tensor, so a message
  // may be somewhat larger than the budget and still fit.
  constexpr int64_t kSlack = 33 << 20;
  return std::min(max_message_bytes, budget + kSlack);
}

ReadGate::ReadGate(int64_t budget, int64_t max_message_bytes)
    : max_message_bytes_(max_message_bytes) {
  SetBudget(budget);
}

void ReadGate::SetBudget(int64_t budget) {
  const absl::MutexLock lock(mutex_);
  capacity_ = budget / 8;
  share_ = std::max(LargestMessage(budget, max_message_bytes_), capacity_);
  backlog_.set_capacity(
      std::max(budget - share_, std::min(kMinBacklog, capacity_)));
}

void ReadGate::Enter(Reader reader, Clock::time_point now) {
  Callbacks callbacks;
  const absl::MutexLock lock(mutex_);
  const std::shared_ptr<Inbox> inbox = reader.inbox;
  auto place = waiting_.end();
  if (const auto found = index_.find(inbox.get()); found != index_.end()) {
    Erase(found->second);
    place = waiting_.begin();
    if (!Fits(reader.bytes) && inbox->EndTurn(kLeeway)) {
      callbacks.changed.push_back(inbox);
    }
  } else if (!reader.patient && !last_turn_expired_ && !waiting_.empty() &&
             now - waiting_.front().since >= kCongested) {
    callbacks.turns.emplace_back(std::move(reader.on_turn), false);
    return;
  }
  index_[inbox.get()] = waiting_.insert(place, {std::move(reader), now});
  Advance(now, callbacks);
}

void ReadGate::Leave(const Inbox& inbox, Clock::time_point now) {
  Callbacks callbacks;
  const absl::MutexLock lock(mutex_);
  const auto found = index_.find(&inbox);
  if (found == index_.end()) return;
  if (found->second->stage == Stage::kReading) last_turn_expired_ = false;
  Erase(found->second);
  Advance(now, callbacks);
}

void ReadGate::Sweep(Clock::time_point now) {
  Callbacks callbacks;
  const absl::MutexLock lock(mutex_);
  ExpireTurns(now, callbacks);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto entry = next++;
    if (entry->reader.patient || now - entry->since < kLongestWait) continue;
    callbacks.turns.emplace_back(std::move(entry->reader.on_turn), false);
    Erase(entry);
  }
  Advance(now, callbacks);
}

int64_t ReadGate::waiting() const {
  const absl::MutexLock lock(mutex_);
  return std::ssize(waiting_);
}

std::shared_ptr<void> ReadGate::Keep(int64_t bytes) {
  *kept_bytes_ += bytes;
  return {nullptr, [kept = kept_bytes_, bytes](void*) { *kept -= bytes; }};
}

bool ReadGate::Fits(int64_t bytes) const {
  const int64_t kept = *kept_bytes_;
  if (kept > 0 && kept + reading_bytes_ + bytes > share_) return false;
  return reading_.empty() || reading_bytes_ + bytes <= capacity_;
}

Clock::duration ReadGate::Silence(Clock::time_point now) {
  for (Entry& entry : reading_) {
    const int64_t received = entry.reader.inbox->state().received;
    if (std::exchange(entry.received, received) != received) {
      entry.last_progress = last_progress_ = now;
    }
  }
  return now - last_progress_;
}

int64_t ReadGate::BacklogRoom(Clock::time_point now) {
  int64_t room = backlog_.capacity() - backlog_.reserved();
  for (Entry& entry : expired_) {
    const Inbox::State inbox = entry.reader.inbox->state();
    if (std::exchange(entry.received, inbox.received) != inbox.received) {
      entry.last_progress = now;
    }
    if (now - entry.last_progress < kLongSilence) room -= inbox.missing;
  }
  return room;
}

void ReadGate::ExpireTurns(Clock::time_point now, Callbacks& callbacks) {
  const Clock::duration silence = Silence(now);
  if (waiting_.empty()) return;
  const bool little_held =
      backlog_.reserved() <= std::min(capacity_, backlog_.capacity()) / 2;
  int64_t room = BacklogRoom(now);
  for (auto next = reading_.begin(); next != reading_.end();) {
    const auto entry = next++;
    Inbox& inbox = *entry->reader.inbox;
    if (inbox.state().arrived) continue;
    const bool has_room = entry->reader.bytes <= room;
    if (silence < (little_held && has_room ? kSilence : kLongSilence)) {
      if (now - entry->since < kTurn) continue;
      if (!has_room &&
          entry->received - entry->received_before >= kSteadyBytes) {
        entry->since = now;
        entry->received_before = entry->received;
        continue;
      }
    }
    if (inbox.EndTurn(has_room ? kLeeway : 0)) {
      callbacks.changed.push_back(entry->reader.inbox);
    }
    room -= entry->reader.bytes;
    reading_bytes_ -= entry->reader.bytes;
    entry->stage = Stage::kExpired;
    expired_.splice(expired_.end(), reading_, entry);
    last_turn_expired_ = true;
  }
}

void ReadGate::Erase(Entries::iterator entry) {
  index_.erase(entry->reader.inbox.get());
  switch (entry->stage) {
    case Stage::kWaiting:
      waiting_.erase(entry);
      break;
    case Stage::kReading:
      reading_bytes_ -= entry->reader.bytes;
      reading_.erase(entry);
      break;
    case Stage::kExpired:
      expired_.erase(entry);
      break;
  }
}

void ReadGate::Advance(Clock::time_point now, Callbacks& callbacks) {
  while (!waiting_.empty() && Fits(waiting_.front().reader.bytes)) {
    Entry& entry = waiting_.front();
    entry.stage = Stage::kReading;
    entry.since = entry.last_progress = last_progress_ = now;
    entry.received_before = entry.received =
        entry.reader.inbox->state().received;
    entry.reader.inbox->BeginTurn();
    callbacks.turns.emplace_back(std::move(entry.reader.on_turn), true);
    reading_bytes_ += entry.reader.bytes;
    reading_.splice(reading_.end(), waiting_, waiting_.begin());
  }
}

}  // namespace tensord::rpc
