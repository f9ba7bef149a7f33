// Memory together with its share of the budget.

#ifndef TENSORD_SERVER_RUNTIME_MEMORY_HELD_BUFFER_H_
#define TENSORD_SERVER_RUNTIME_MEMORY_HELD_BUFFER_H_

#include <cstdint>

#include "base/memory_budget.h"
#include "server/runtime/memory/buffer_pool.h"

namespace tensord {

struct HeldBuffer {
  Reservation reservation;  // Of exactly the bytes in use. Given back last.
  Buffer data;

  int64_t size() const { return reservation.bytes(); }
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_MEMORY_HELD_BUFFER_H_
