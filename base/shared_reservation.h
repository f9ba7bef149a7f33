// Memory that several requests use, and that counts only once.

#ifndef TENSORD_BASE_SHARED_RESERVATION_H_
#define TENSORD_BASE_SHARED_RESERVATION_H_

#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "base/std_mutex.h"

namespace tensord {

// The first user reserves, and the last gives back. Thread-safe.
class SharedReservation {
 public:
  using Share = std::shared_ptr<const Reservation>;

  // Fails as MemoryBudget::Reserve() does. Every call has the same arguments.
  absl::StatusOr<Share> Join(MemoryBudget& budget, int64_t bytes);

 private:
  StdMutex mutex_;
  std::weak_ptr<const Reservation> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_BASE_SHARED_RESERVATION_H_
