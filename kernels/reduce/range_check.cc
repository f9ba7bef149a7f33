#include "kernels/reduce/range_check.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <memory>
#include <utility>

namespace tensord::reduce {
namespace {

// Collects the flags of the thread that made it and of the tasks that it runs.
class WatchingPool final : public ThreadPool {
 public:
  WatchingPool(ThreadPool& pool, int exceptions)
      : pool_(pool), exceptions_(exceptions) {
    TakeFlags();
  }

  int size() const override { return pool_.size(); }
  bool stop_requested() const override { return pool_.stop_requested(); }

  void ParallelFor(int64_t count, Task task) override {
    Collect();
    pool_.ParallelFor(count, [&](int64_t index, int thread) {
      TakeFlags();  // They are from whatever this thread did before.
      task(index, thread);
      Collect();
    });
    TakeFlags();
  }

  bool Raised() {
    Collect();
    return raised_;
  }

 private:
  // Testing is cheap and clearing is not.
  bool TakeFlags() const {
    if (std::fetestexcept(exceptions_) == 0) return false;
    std::feclearexcept(exceptions_);
    return true;
  }

  void Collect() {
    if (TakeFlags()) raised_ = true;
  }

  ThreadPool& pool_;
  const int exceptions_;
  std::atomic<bool> raised_ = false;
};

class CheckedKernel final : public Kernel {
 public:
  CheckedKernel(KernelPtr fast, int exceptions, KernelPtr careful)
      : Kernel(fast->name()),
        fast_(std::move(fast)),
        careful_(std::move(careful)),
        exceptions_(exceptions) {}

  int64_t scratch_bytes() const override {
    return std::max(fast_->scratch_bytes(), careful_->scratch_bytes());
  }

  int64_t table_bytes() const override {
    return fast_->table_bytes() + careful_->table_bytes();
  }

  void Run(const KernelArgs& args) const override {
    WatchingPool pool(args.pool, exceptions_);
    fast_->Run({args.inputs, args.outputs, args.scratch, pool});
    if (pool.Raised() && !pool.stop_requested()) careful_->Run(args);
  }

 private:
  KernelPtr fast_;
  KernelPtr careful_;
  int exceptions_;
};

}  // namespace

KernelPtr WithRangeCheck(KernelPtr fast, int exceptions, KernelPtr careful) {
  return std::make_unique<CheckedKernel>(std::move(fast), exceptions,
                                         std::move(careful));
}

}  // namespace tensord::reduce
