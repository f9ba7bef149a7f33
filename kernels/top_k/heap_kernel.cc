// Keeps the best k elements so far in a heap. Vectors skip over those that do
// not beat its worst, which soon are nearly all.

#include <algorithm>
#include <memory>

#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"
#include "kernels/top_k/implementations.h"
#include "kernels/top_k/selection.h"

namespace tensord::top_k {
namespace {

// How many elements of a set with gaps are gathered at a time.
constexpr int64_t kGathered = 512;

class HeapKernel final : public Kernel {
 public:
  HeapKernel(const Problem& problem, int threads)
      : Kernel("simd:top_k"),
        problem_(problem),
        order_(problem.dtype, problem.largest),
        // A place in the heap costs as much as reading 2 KiB.
        grain_(GrainFor(problem.extent.length * Width(problem.dtype) +
                        2048 * problem.k)),
        threads_(std::min<int64_t>(threads, CeilDiv(sets(), grain_))) {}

  int64_t scratch_bytes() const override { return threads_ * heap_bytes(); }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(
        args.pool, sets(), grain_, [&](int64_t begin, int64_t end, int thread) {
          auto* const heap = reinterpret_cast<Candidate*>(
              args.scratch + thread * heap_bytes());
          VisitWidth(Width(problem_.dtype), [&]<typename T>() {
            StopCheck stop(args.pool);
            for (int64_t set = begin; set < end && !stop.stopped(); ++set) {
              Select<T>(args, set, heap, stop);
            }
          });
        });
  }

 private:
  int64_t sets() const { return problem_.extent.outer * problem_.extent.inner; }
  int64_t heap_bytes() const {
    return RoundUp(problem_.k * sizeof(Candidate), 64);
  }

  template <typename T>
  void Select(const KernelArgs& args, int64_t set, Candidate* heap,
              StopCheck& stop) const {
    const auto [outer, length, inner] = problem_.extent;
    const T* const in = args.input<T>() + problem_.extent.StartOf(set);
    Selection selection(order_, {heap, static_cast<size_t>(problem_.k)}, stop);
    if (inner == 1) {
      stop.ForEachRange(length, 1, [&](int64_t begin, int64_t end) {
        selection.Offer(in + begin, end - begin);
      });
    } else {
      T gathered[kGathered];
      for (int64_t done = 0; done < length; done += kGathered) {
        const int64_t count = std::min(kGathered, length - done);
        if (stop.After(count)) return;
        for (int64_t i = 0; i < count; ++i) {
          gathered[i] = in[(done + i) * inner];
        }
        selection.Offer(gathered, count);
      }
    }
    int64_t to = problem_.results().StartOf(set);
    for (const Candidate& best : selection.Finish()) {
      if (stop.After(1)) return;
      args.output<T>()[to] = in[best.index * inner];
      args.output<int64_t>(1)[to] = best.index;
      to += inner;
    }
  }

  Problem problem_;
  Order order_;
  int64_t grain_;
  int64_t threads_;
};

}  // namespace

KernelPtr MakeHeapKernel(const Problem& problem, int threads) {
  return std::make_unique<HeapKernel>(problem, threads);
}

}  // namespace tensord::top_k
