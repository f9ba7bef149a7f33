// Memory together with its share of the budget.

#ifndef TENSORD_SERVER_SCHEDULER_HELD_BUFFER_H_
#define TENSORD_SERVER_SCHEDULER_HELD_BUFFER_H_

#include <cstdint>

#include "server/scheduler/buffer_pool.h"
#include "server/scheduler/memory_budget.h"

namespace tensord {

struct HeldBuffer {
  Reservation reservation;  // Of exactly the bytes in use. Given back last.
  Buffer data;

  int64_t size() const { return reservation.bytes(); }
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULER_HELD_BUFFER_H_
