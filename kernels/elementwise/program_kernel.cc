#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "kernels/core/stop_check.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/elementwise/lower.h"
#include "kernels/elementwise/program.h"
#include "kernels/elementwise/schedule.h"

namespace tensord::elementwise {
namespace {

// Of a tile of the program's widest type.
constexpr int64_t kTileBytes = 4096;

// Counts are in elements.
struct Input {
  Rate rate;
  int width;
  int64_t elements;
  int64_t row;         // In a row of a tile, or in all of it if it has no rows.
  Dims sweep_strides;  // Along the axes before the tiles'.
};

// Loops run to the end of a block, past the end of a tile. That is harmless
// within an input, and within the part of the output that the same task writes
// next. Anywhere else, the tile is copied through a slot.
class ProgramKernel final : public Kernel {
 public:
  ProgramKernel(absl::Span<const LoopCall> calls, const Broadcast& broadcast,
                int threads)
      : Kernel("simd:elementwise:tiles"),
        shape_(broadcast.shape),
        out_width_(calls.back().width) {
    int widest = 1;
    for (const LoopCall& call : calls) widest = std::max(widest, call.width);
    tiling_ = ChooseTiling(shape_, kTileBytes / widest);
    schedule_ = MakeSchedule(calls, broadcast, tiling_);
    for (const LoopCall& call : calls.first(broadcast.inputs.size())) {
      inputs_.push_back(Describe(call, broadcast));
    }
    row_ = broadcast.Stride(calls.back().axes, tiling_.axis);
    sweep_tiles_ = CeilDiv(shape_[tiling_.axis], tiling_.rows);
    tiles_ = Product(DimsView(shape_).first(tiling_.axis)) * sweep_tiles_;
    slot_bytes_ = RoundUp(tiling_.rows * row_, kBlock) * widest + kBlock;
    grain_ = GrainFor(tiling_.rows * row_ * TrafficPerElement(calls));
    threads_ = std::min<int64_t>(threads, CeilDiv(tiles_, grain_));
  }

  int64_t scratch_bytes() const override { return threads_ * ThreadBytes(); }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, tiles_, grain_,
                   [&](int64_t begin, int64_t end, int thread) {
                     Task task = {args, args.scratch + thread * ThreadBytes(),
                                  args.output() + OutputOffset(end)};
                     RunTiles(task, begin, end);
                   });
  }

 private:
  struct Task {
    const KernelArgs& args;
    std::byte* slots;
    const std::byte* out_end;
    std::array<int64_t, kMaxInputs> sweep_starts;
    std::array<const std::byte*, kMaxInputs> tiles;  // Of the inputs.
  };

  Input Describe(const LoopCall& call, const Broadcast& broadcast) const {
    Input input = {RateOf(call.axes, tiling_), call.width,
                   broadcast.Stride(call.axes, -1),
                   broadcast.Stride(call.axes, tiling_.axis)};
    for (int axis = 0; axis < tiling_.axis; ++axis) {
      input.sweep_strides.push_back(
          Has(call.axes, axis) ? broadcast.Stride(call.axes, axis) : 0);
    }
    return input;
  }

  static int64_t TrafficPerElement(absl::Span<const LoopCall> calls) {
    int64_t bytes = 0;
    for (const LoopCall& call : calls) {
      if (call.axes == calls.back().axes) bytes += call.width;
    }
    return bytes;
  }

  int64_t ThreadBytes() const { return schedule_.slots * slot_bytes_; }

  // In bytes.
  int64_t OutputOffset(int64_t tile) const {
    return (tile / sweep_tiles_ * shape_[tiling_.axis] +
            tile % sweep_tiles_ * tiling_.rows) *
           row_ * out_width_;
  }

  void RunTiles(Task& task, int64_t begin, int64_t end) const {
    const int64_t length = shape_[tiling_.axis];
    std::byte* out = task.args.output() + OutputOffset(begin);
    int64_t sweep = begin / sweep_tiles_;
    int64_t first_row = begin % sweep_tiles_ * tiling_.rows;
    Rate changed = Rate::kOnce;
    // Tasks are sized by memory traffic, which says little about arithmetic.
    StopCheck stop(task.args.pool);
    const int64_t tile_work = tiling_.rows * row_ * std::ssize(schedule_.steps);
    for (int64_t tile = begin; tile < end && !stop.After(tile_work); ++tile) {
      const int64_t rows = std::min(tiling_.rows, length - first_row);
      if (changed != Rate::kEachTile) StartSweep(task, sweep);
      LocateInputs(task, changed, first_row, rows);
      RunSteps(task, changed, rows, out);
      out += rows * row_ * out_width_;
      first_row += rows;
      changed = Rate::kEachTile;
      if (first_row == length) {
        ++sweep;
        first_row = 0;
        changed = Rate::kEachSweep;
      }
    }
  }

  void StartSweep(Task& task, int64_t sweep) const {
    task.sweep_starts.fill(0);
    for (int axis = tiling_.axis - 1; axis >= 0; --axis) {
      const int64_t position = sweep % shape_[axis];
      sweep /= shape_[axis];
      for (int i = 0; i < inputs_.size(); ++i) {
        task.sweep_starts[i] += position * inputs_[i].sweep_strides[axis];
      }
    }
  }

  void LocateInputs(Task& task, Rate changed, int64_t first_row,
                    int64_t rows) const {
    for (int i = 0; i < inputs_.size(); ++i) {
      const Input& input = inputs_[i];
      if (input.rate < changed) continue;
      int64_t start = task.sweep_starts[i];
      int64_t count = input.row;
      if (input.rate == Rate::kEachTile) {
        start += first_row * input.row;
        count *= rows;
      }
      task.tiles[i] = task.args.input(i) + start * input.width;
      if (start + RoundUp(count, kBlock) > input.elements) {
        std::memcpy(Slot(task, i), task.tiles[i], count * input.width);
        task.tiles[i] = Slot(task, i);
      }
    }
  }

  void RunSteps(const Task& task, Rate changed, int64_t rows,
                std::byte* out) const {
    for (const Step& step : schedule_.steps) {
      if (step.rate < changed) continue;
      const int64_t count =
          step.rate == Rate::kEachTile ? step.count * rows : step.count;
      const auto operand = [&](int i) {
        const int slot = step.operands[i];
        return slot < inputs_.size() ? task.tiles[slot] : Slot(task, slot);
      };
      std::byte* result = Slot(task, step.result);
      if (step.repeat != nullptr) {
        step.repeat(result, count, operand(0), step.item_bytes, step.times);
        continue;
      }
      const bool last = &step == &schedule_.steps.back();
      const int64_t padded = RoundUp(count, kBlock);
      if (last && padded * out_width_ <= task.out_end - out) result = out;
      step.loop(result, padded, operand(0), operand(1), operand(2));
      if (last && result != out) std::memcpy(out, result, count * out_width_);
    }
  }

  std::byte* Slot(const Task& task, int slot) const {
    return task.slots + slot * slot_bytes_;
  }

  Dims shape_;
  int out_width_;
  Tiling tiling_;
  Schedule schedule_;
  std::vector<Input> inputs_;
  int64_t row_;  // Elements of the output in a row of a tile.
  int64_t sweep_tiles_;
  int64_t tiles_;
  int64_t slot_bytes_;
  int64_t grain_;
  int64_t threads_;
};

}  // namespace

KernelPtr MakeProgramKernel(const ElementwiseSpec& spec, TensorTypes inputs,
                            int threads) {
  const Broadcast broadcast = Normalize(inputs);
  return std::make_unique<ProgramKernel>(Lower(spec, inputs, broadcast),
                                         broadcast, threads);
}

}  // namespace tensord::elementwise
