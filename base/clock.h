// The clock that the server measures and schedules by.

#ifndef TENSORD_BASE_CLOCK_H_
#define TENSORD_BASE_CLOCK_H_

#include <chrono>

namespace tensord {

using Clock = std::chrono::steady_clock;

}  // namespace tensord

#endif  // TENSORD_BASE_CLOCK_H_
