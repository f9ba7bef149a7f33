// Divides the memory limit between models and requests.

#ifndef TENSORD_SERVER_RUNTIME_MEMORY_SHARES_H_
#define TENSORD_SERVER_RUNTIME_MEMORY_SHARES_H_

#include <algorithm>
#include <cstdint>

namespace tensord {

// The server needs kOverhead for itself, and twice its budget: for tensors, and
// for messages on their way in. Models take what that leaves of the limit, and
// then from the budget, until it is down to a sixteenth of the limit.
class MemoryShares {
 public:
  static constexpr int64_t kOverhead = 128 << 20;

  MemoryShares(int64_t limit, int64_t budget)
      : limit_(limit),
        budget_(budget),
        least_budget_(std::min(budget, limit / 16)) {}

  // The most that all models may take. Even a tight limit admits small ones.
  int64_t ForModels() const {
    return std::max(LeftBy(least_budget_), limit_ / 16);
  }

  // The budget while they take so many bytes.
  int64_t BudgetBeside(int64_t models) const {
    return std::clamp(budget_ - (models - LeftBy(budget_)) / 2, least_budget_,
                      budget_);
  }

 private:
  int64_t LeftBy(int64_t budget) const {
    return std::max<int64_t>(limit_ - kOverhead - 2 * budget, 0);
  }

  int64_t limit_;
  int64_t budget_;
  int64_t least_budget_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_MEMORY_SHARES_H_
