#include "server/telemetry/timeline.h"

#include <algorithm>

namespace tensord {

void Timeline::Add(Phase phase, Clock::time_point start,
                   Clock::time_point end) {
  auto* const first =
      std::ranges::upper_bound(stretches_, start, {}, &Stretch::end);
  const Stretches later(first, stretches_.end());
  stretches_.erase(first, stretches_.end());
  for (const Stretch& old : later) {
    const Clock::time_point from = std::clamp(start, old.start, old.end);
    const Clock::time_point to = std::clamp(end, from, old.end);
    Append(phase, start, std::min(end, old.start));
    Append(old.phase, old.start, from);
    Append(std::max(phase, old.phase), from, to);
    Append(old.phase, to, old.end);
    start = old.end;
  }
  Append(phase, start, end);
}

void Timeline::Add(const Timeline& other) {
  for (const auto& [phase, start, end] : other.stretches_)
    Add(phase, start, end);
}

Clock::duration Timeline::total(Phase phase) const {
  Clock::duration sum = {};
  for (const Stretch& stretch : stretches_) {
    if (stretch.phase == phase) sum += stretch.end - stretch.start;
  }
  return sum;
}

void Timeline::Append(Phase phase, Clock::time_point start,
                      Clock::time_point end) {
  if (start >= end) return;
  if (!stretches_.empty() && stretches_.back().phase == phase &&
      stretches_.back().end == start) {
    stretches_.back().end = end;
  } else {
    stretches_.push_back({phase, start, end});
  }
}

}  // namespace tensord
