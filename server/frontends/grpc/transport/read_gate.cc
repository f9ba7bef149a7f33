#include "server/frontends/grpc/transport/read_gate.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tensord::rpc {

struct ReadGate::Callbacks {
  ~Callbacks() {
    for (const std::shared_ptr<Inbox>& inbox : changed) inbox->Notify();
    for (const auto& [on_turn, admitted] : turns) on_turn(admitted);
  }

  std::vector<std::shared_ptr<Inbox>> changed;
  std::vector<std::pair<std::function<void(bool)>, bool>> turns;
};

ReadGate::ReadGate(int64_t budget, int64_t max_message_bytes)
    : capacity_(budget / 8),
      backlog_(budget - std::clamp(max_message_bytes, capacity_, budget)) {}

void ReadGate::Enter(Reader reader, Clock::time_point now) {
  Callbacks callbacks;
  const absl::MutexLock lock(mutex_);
  const std::shared_ptr<Inbox> inbox = reader.inbox;
  auto place = waiting_.end();
  if (const auto found = index_.find(inbox.get()); found != index_.end()) {
    Erase(found->second);
    place = waiting_.begin();
    if (!Fits(reader.bytes) && inbox->EndTurn()) {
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
  if (found->second->admitted) last_turn_expired_ = false;
  Erase(found->second);
  Advance(now, callbacks);
}

void ReadGate::Sweep(Clock::time_point now) {
  Callbacks callbacks;
  const absl::MutexLock lock(mutex_);
  const bool silent = AllAreSilent(now);
  for (auto next = reading_.begin(); next != reading_.end();) {
    const auto entry = next++;
    if (waiting_.empty() || (!silent && now - entry->since < kTurn) ||
        entry->reader.inbox->state().arrived) {
      continue;
    }
    if (entry->reader.inbox->EndTurn()) {
      callbacks.changed.push_back(entry->reader.inbox);
    }
    Erase(entry);
    last_turn_expired_ = true;
  }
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

bool ReadGate::Fits(int64_t bytes) const {
  return reading_.empty() || reading_bytes_ + bytes <= capacity_;
}

bool ReadGate::AllAreSilent(Clock::time_point now) {
  for (Entry& entry : reading_) {
    const int64_t received = entry.reader.inbox->state().received;
    if (std::exchange(entry.received, received) != received) {
      last_progress_ = now;
    }
  }
  const bool little_held =
      backlog_.reserved() <= std::min(capacity_, backlog_.capacity()) / 2;
  return now - last_progress_ >= (little_held ? kSilence : kLongSilence);
}

void ReadGate::Erase(Entries::iterator entry) {
  index_.erase(entry->reader.inbox.get());
  if (entry->admitted) reading_bytes_ -= entry->reader.bytes;
  (entry->admitted ? reading_ : waiting_).erase(entry);
}

void ReadGate::Advance(Clock::time_point now, Callbacks& callbacks) {
  while (!waiting_.empty() && Fits(waiting_.front().reader.bytes)) {
    Entry& entry = waiting_.front();
    entry.admitted = true;
    entry.since = last_progress_ = now;
    entry.received = entry.reader.inbox->state().received;
    entry.reader.inbox->BeginTurn();
    callbacks.turns.emplace_back(std::move(entry.reader.on_turn), true);
    reading_bytes_ += entry.reader.bytes;
    reading_.splice(reading_.end(), waiting_, waiting_.begin());
  }
}

}  // namespace tensord::rpc
