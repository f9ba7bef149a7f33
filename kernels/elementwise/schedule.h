// The steps that compute one tile of the output, and where their results live.
//
// A value is computed only along the axes that it varies on, and repeated along
// the others where it meets a value that has them. A step runs only when the
// tile moves along one of its value's axes. So a per-channel constant is laid
// out once as a tile-long pattern, and a mask is cast before it is repeated.

#ifndef TENSORD_KERNELS_ELEMENTWISE_SCHEDULE_H_
#define TENSORD_KERNELS_ELEMENTWISE_SCHEDULE_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/loops.h"
#include "kernels/elementwise/lower.h"

namespace tensord::elementwise {

// How often a value changes. A sweep is one pass of tiles along their axis.
enum class Rate { kOnce, kEachSweep, kEachTile };

Rate RateOf(AxisSet axes, const Tiling& tiling);

// Values live in slots of one tile each. The first slots are the inputs'.
struct Step {
  Rate rate;
  int result;
  std::array<int, 3> operands;

  // Of elements, or of items to repeat. With kEachTile, for each row of a tile.
  int64_t count;

  // One of the two is set.
  Loop loop = nullptr;
  RepeatLoop repeat = nullptr;

  int64_t item_bytes = 0;
  int64_t times = 0;
};

struct Schedule {
  std::vector<Step> steps;  // In order of rate. The last gives the output.
  int slots;
};

Schedule MakeSchedule(absl::Span<const LoopCall> calls,
                      const Broadcast& broadcast, const Tiling& tiling);

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_SCHEDULE_H_
