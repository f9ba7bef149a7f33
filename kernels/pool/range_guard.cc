#include <algorithm>
#include <atomic>
#include <cfenv>
#include <memory>
#include <utility>

#include "kernels/pool/implementations.h"

namespace tensord::pool {
namespace {

// Gathers floating-point exceptions from the threads that run tasks, since each
// has flags of its own.
class WatchingPool final : public ThreadPool {
 public:
  WatchingPool(ThreadPool& pool, int flags) : pool_(pool), flags_(flags) {
    TakeFlags();
  }

  int size() const override { return pool_.size(); }

  void ParallelFor(int64_t count, Task task) override {
    Collect();
    pool_.ParallelFor(count, [&](int64_t index, int lane) {
      TakeFlags();
      task(index, lane);
      Collect();
    });
    TakeFlags();
  }

  // Whether a task or the calling thread has raised one of the flags.
  bool Raised() { return TakeFlags() || raised_; }

 private:
  bool TakeFlags() const {
    if (std::fetestexcept(flags_) == 0) return false;
    std::feclearexcept(flags_);
    return true;
  }

  void Collect() {
    if (TakeFlags()) raised_ = true;
  }

  ThreadPool& pool_;
  int flags_;
  std::atomic<bool> raised_ = false;
};

class GuardedKernel final : public Kernel {
 public:
  GuardedKernel(KernelPtr fast, KernelPtr careful, int flags)
      : Kernel(fast->name()),
        fast_(std::move(fast)),
        careful_(std::move(careful)),
        flags_(flags) {}

  int64_t scratch_bytes() const override {
    return std::max(fast_->scratch_bytes(), careful_->scratch_bytes());
  }

  int64_t table_bytes() const override {
    return fast_->table_bytes() + careful_->table_bytes();
  }

  void Run(const KernelArgs& args) const override {
    WatchingPool pool(args.pool, flags_);
    fast_->Run({args.inputs, args.outputs, args.scratch, pool});
    if (pool.Raised()) careful_->Run(args);
  }

 private:
  KernelPtr fast_;
  KernelPtr careful_;
  int flags_;
};

}  // namespace

KernelPtr GuardRange(const Problem& problem, KernelPtr fast,
                     KernelPtr careful) {
  // Only a power can underflow on the way to a result that does not.
  const int flags = FE_OVERFLOW | (problem.power != 1 ? FE_UNDERFLOW : 0);
  return std::make_unique<GuardedKernel>(std::move(fast), std::move(careful),
                                         flags);
}

}  // namespace tensord::pool
