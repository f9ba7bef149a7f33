// Where a request's time went, for metrics, statistics and its trace.

#ifndef TENSORD_SERVER_TELEMETRY_TIMELINE_H_
#define TENSORD_SERVER_TELEMETRY_TIMELINE_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "base/clock.h"

namespace tensord {

// The parts of a request may overlap: one text waits while another computes.
// Each moment counts once, for the furthest phase that any part is in.
class Timeline {
 public:
  enum Phase : uint8_t { kQueue, kDecode, kCompute };

  struct Stretch {
    Phase phase;
    Clock::time_point start;
    Clock::time_point end;
  };

  // Both take time in proportion to the new stretches, and those that end
  // after the first of them starts.
  void Add(Phase phase, Clock::time_point start, Clock::time_point end);
  void Add(const Timeline& other) { Merge(other.stretches_); }

  Clock::duration total(Phase phase) const;

  // In order. None is empty, and none overlaps another.
  absl::Span<const Stretch> stretches() const { return stretches_; }

 private:
  using Stretches = absl::InlinedVector<Stretch, 3>;

  void Merge(absl::Span<const Stretch> added);
  void Append(Phase phase, Clock::time_point start, Clock::time_point end);

  Stretches stretches_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_TIMELINE_H_
