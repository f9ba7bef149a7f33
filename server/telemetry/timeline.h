// Where a request's time went, for its trace.

#ifndef TENSORD_SERVER_TELEMETRY_TIMELINE_H_
#define TENSORD_SERVER_TELEMETRY_TIMELINE_H_

#include <atomic>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace tensord {

// Empty unless tracing is on, and then bounded.
class Timeline {
 public:
  struct Phase {
    std::string_view name;  // A literal: "queue", "decode" or "compute".
    Clock::time_point start;
    Clock::duration length;
  };

  static constexpr size_t kMaxPhases = 128;

  static void SwitchOn() { on_ = true; }
  static bool is_on() { return on_.load(std::memory_order_relaxed); }

  void Add(std::string_view name, Clock::time_point start,
           Clock::duration length) {
    if (is_on() && phases_.size() < kMaxPhases)
      phases_.push_back({name, start, length});
  }
  void Add(const Timeline& other) {
    for (const auto& [name, start, length] : other.phases_)
      Add(name, start, length);
  }

  const std::vector<Phase>& phases() const { return phases_; }

 private:
  static inline std::atomic<bool> on_ = false;

  std::vector<Phase> phases_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_TELEMETRY_TIMELINE_H_
