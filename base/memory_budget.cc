#include "base/memory_budget.h"

#include "absl/strings/str_cat.h"

namespace tensord {

Reservation::~Reservation() {
  if (bytes_ != 0) budget_->reserved_ -= bytes_;
}

absl::StatusOr<Reservation> MemoryBudget::Reserve(int64_t bytes,
                                                  int64_t overdraft) {
  const int64_t capacity = capacity_;
  if (bytes > capacity + overdraft) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "memory: the request's tensors take ", bytes,
        " bytes, over the limit of ", capacity, " (--memory-budget)"));
  }
  int64_t reserved = reserved_;
  do {
    if (bytes > capacity + overdraft - reserved) {
      return absl::UnavailableError(absl::StrCat(
          "memory: the request's tensors take ", bytes, " bytes, and only ",
          std::max<int64_t>(capacity - reserved, 0), " of ", capacity,
          " are free (--memory-budget); try again"));
    }
  } while (!reserved_.compare_exchange_weak(reserved, reserved + bytes));
  return Reservation(this, bytes);
}

}  // namespace tensord
