// Counts the memory promised to admitted requests.

#ifndef TENSORD_BASE_MEMORY_BUDGET_H_
#define TENSORD_BASE_MEMORY_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"

namespace tensord {

class MemoryBudget;

// A share of a budget, given back on destruction.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation();

  int64_t bytes() const { return bytes_; }

  // Moves `bytes`, at most bytes(), into a reservation of their own.
  Reservation Split(int64_t bytes) {
    bytes_ -= bytes;
    return {budget_, bytes};
  }

  // Takes over the bytes of `other`, which are from the same budget.
  void Absorb(Reservation other) {
    if (other.bytes_ != 0) budget_ = other.budget_;
    bytes_ += std::exchange(other.bytes_, 0);
  }

 private:
  friend class MemoryBudget;
  Reservation(MemoryBudget* budget, int64_t bytes)
      : budget_(budget), bytes_(bytes) {}

  MemoryBudget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

// Thread-safe. Must outlive its reservations.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t capacity) : capacity_(capacity) {}

  // Never waits. Fails with UNAVAILABLE if `bytes` do not fit now, and with
  // RESOURCE_EXHAUSTED if they never could. They may go `overdraft` past the
  // capacity.
  absl::StatusOr<Reservation> Reserve(int64_t bytes, int64_t overdraft = 0);

  int64_t capacity() const { return capacity_; }
  int64_t reserved() const { return reserved_; }

  // What is reserved already stays so, even if it is now too much.
  void set_capacity(int64_t capacity) { capacity_ = capacity; }

 private:
  friend class Reservation;

  std::atomic<int64_t> capacity_;
  std::atomic<int64_t> reserved_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_BASE_MEMORY_BUDGET_H_
