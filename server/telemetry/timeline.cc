#include "server/telemetry/timeline.h"

#include <algorithm>
#include <utility>

namespace tensord {

void Timeline::Add(Phase phase, Clock::time_point start,
                   Clock::time_point end) {
  if (start < end) Merge({{phase, start, end}});
}

void Timeline::Merge(absl::Span<const Stretch> added) {
  if (added.empty()) return;
  auto* const first =
      std::ranges::upper_bound(stretches_, added[0].start, {}, &Stretch::end);
  const Stretches later(first, stretches_.end());
  stretches_.erase(first, stretches_.end());
  absl::Span<const Stretch> old = later;

  constexpr Clock::time_point kNever = Clock::time_point::max();
  Clock::time_point done = Clock::time_point::min();
  const auto next = [&](absl::Span<const Stretch>& list) -> Stretch {
    if (!list.empty() && list[0].end <= done) list.remove_prefix(1);
    if (list.empty()) return {kQueue, kNever, kNever};
    return {list[0].phase, std::max(list[0].start, done), list[0].end};
  };
  while (true) {
    Stretch a = next(old), b = next(added);
    if (b.start < a.start) std::swap(a, b);
    if (a.start == kNever) return;
    const bool together = a.start == b.start;
    done = std::min(a.end, together ? b.end : b.start);
    Append(together ? std::max(a.phase, b.phase) : a.phase, a.start, done);
  }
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
  if (!stretches_.empty() && stretches_.back().phase == phase &&
      stretches_.back().end == start) {
    stretches_.back().end = end;
  } else {
    stretches_.push_back({phase, start, end});
  }
}

}  // namespace tensord
