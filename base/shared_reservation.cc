#include "base/shared_reservation.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tensord {

absl::StatusOr<SharedReservation::Share> SharedReservation::Join(
    MemoryBudget& budget, int64_t bytes) {
  const StdLock lock(mutex_);
  Share share = held_.lock();
  if (share == nullptr) {
    ABSL_ASSIGN_OR_RETURN(Reservation reservation, budget.Reserve(bytes));
    held_ = share = std::make_shared<Reservation>(std::move(reservation));
  }
  return share;
}

}  // namespace tensord
