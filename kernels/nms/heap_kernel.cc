// Takes candidates from a heap, and compares each with blocks of kept boxes.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/core/stop_check.h"
#include "kernels/nms/problem.h"

namespace tensord::nms {
namespace {

struct Candidate {
  float score;
  int32_t box;

  // Whether it comes later.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

// Kept boxes, side by side. A lane of zeros overlaps nothing.
struct KeptBlock {
  static constexpr int kLanes = 16;

  void Set(int64_t lane, const Rectangle& box) {
    left[lane] = box.left;
    top[lane] = box.top;
    right[lane] = box.right;
    bottom[lane] = box.bottom;
    area[lane] = box.area;
  }

  bool Suppresses(const Rectangle& box, float threshold) const {
    int overlaps = 0;
    for (int i = 0; i < kLanes; ++i) {
      overlaps += Overlap({left[i], top[i], right[i], bottom[i], area[i]}, box,
                          threshold);
    }
    return overlaps > 0;
  }

  float left[kLanes], top[kLanes], right[kLanes], bottom[kLanes], area[kLanes];
};

// One image and one class make a list. The scratch memory holds what each list
// has chosen, then each thread's blocks and heap.
class HeapKernel final : public Kernel {
 public:
  HeapKernel(const Problem& problem, int threads)
      : Kernel("simd:non_max_suppression"),
        problem_(problem),
        lists_(problem.images * problem.classes),
        grain_(GrainFor(problem.boxes * sizeof(Candidate))),
        threads_(std::min<int64_t>(threads, CeilDiv(lists_, grain_))),
        blocks_(CeilDiv(problem.capacity, KeptBlock::kLanes)),
        chosen_bytes_(RoundUp((lists_ + problem.rows()) * sizeof(int32_t), 64)),
        thread_bytes_(RoundUp(
            blocks_ * sizeof(KeptBlock) + problem.boxes * sizeof(Candidate),
            64)) {}

  int64_t scratch_bytes() const override {
    return chosen_bytes_ + threads_ * thread_bytes_;
  }

  absl::Status Check(const KernelArgs& args) const override {
    return CheckSettings(args);
  }

  void Run(const KernelArgs& args) const override {
    const Settings settings(problem_, args);
    ParallelRanges(
        args.pool, lists_, grain_, [&](int64_t begin, int64_t end, int thread) {
          StopCheck stop(args.pool);
          for (int64_t list = begin; list < end && !stop.stopped(); ++list) {
            Counts(args)[list] = Select(args, settings, list, thread, stop);
          }
        });
    if (!args.pool.stop_requested()) WriteRows(args);
  }

 private:
  static int32_t* Counts(const KernelArgs& args) {
    return reinterpret_cast<int32_t*>(args.scratch);
  }
  int32_t* Chosen(const KernelArgs& args, int64_t list) const {
    return Counts(args) + lists_ + list * problem_.capacity;
  }

  // Returns how many it has chosen.
  int32_t Select(const KernelArgs& args, const Settings& settings, int64_t list,
                 int thread, StopCheck& stop) const {
    const int64_t n = problem_.boxes;
    const float* scores = args.input<float>(kScores) + list * n;
    const float* boxes =
        args.input<float>(kBoxes) + list / problem_.classes * n * 4;
    auto* const blocks = reinterpret_cast<KeptBlock*>(
        args.scratch + chosen_bytes_ + thread * thread_bytes_);
    auto* const heap = reinterpret_cast<Candidate*>(blocks + blocks_);

    Candidate* heap_end = heap;
    stop.ForEachRange(n, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float score = scores[i];
        if (!settings.Admits(score)) continue;
        *heap_end++ = {score, static_cast<int32_t>(i)};
        std::push_heap(heap, heap_end);
      }
    });

    int32_t kept = 0;
    while (heap_end != heap && kept < settings.limit &&
           !stop.After(std::bit_width<uint64_t>(n) + kept)) {
      std::pop_heap(heap, heap_end);
      const int32_t best = (--heap_end)->box;
      const Rectangle box =
          Rectangle::Of(boxes + int64_t{4} * best, problem_.centered);
      if (std::any_of(blocks, blocks + CeilDiv(kept, KeptBlock::kLanes),
                      [&](const KeptBlock& block) {
                        return block.Suppresses(box, settings.iou_threshold);
                      })) {
        continue;
      }
      KeptBlock& last = blocks[kept / KeptBlock::kLanes];
      if (kept % KeptBlock::kLanes == 0) last = {};
      last.Set(kept % KeptBlock::kLanes, box);
      Chosen(args, list)[kept++] = best;
    }
    return kept;
  }

  void WriteRows(const KernelArgs& args) const {
    int64_t* const rows = args.output<int64_t>(1);
    int64_t* out = rows;
    for (int64_t list = 0; list < lists_; ++list) {
      const int64_t image = list / problem_.classes;
      const int64_t label = list % problem_.classes;
      for (int32_t i = 0; i < Counts(args)[list]; ++i) {
        *out++ = image;
        *out++ = label;
        *out++ = Chosen(args, list)[i];
      }
    }
    *args.output<int64_t>(0) = (out - rows) / 3;
    std::fill(out, rows + 3 * problem_.rows(), 0);
  }

  const Problem problem_;
  const int64_t lists_;
  const int64_t grain_;  // Lists in a task.
  const int64_t threads_;
  const int64_t blocks_;  // Of one thread.
  const int64_t chosen_bytes_;
  const int64_t thread_bytes_;
};

}  // namespace

KernelPtr MakeHeapKernel(const Problem& problem, int threads) {
  return std::make_unique<HeapKernel>(problem, threads);
}

}  // namespace tensord::nms
