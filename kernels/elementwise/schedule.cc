#include "kernels/elementwise/schedule.h"

#include <algorithm>
#include <numeric>

namespace tensord::elementwise {
namespace {

// Builds steps in which each result has a slot of its own.
class StepList {
 public:
  StepList(const Broadcast& broadcast, const Tiling& tiling)
      : broadcast_(broadcast), tiling_(tiling) {}

  // Gives the slot of `call`, whose operands are in `slots`.
  int AddLoop(const LoopCall& call, absl::Span<const LoopCall> calls,
              absl::Span<const int> slots) {
    Step step = {.rate = RateOf(call.axes, tiling_),
                 .count = broadcast_.Stride(call.axes, tiling_.axis),
                 .loop = call.loop};
    for (int i = 0; i < step.operands.size(); ++i) {
      const int operand = call.operands[i];
      step.operands[i] =
          i > 0 && operand == call.operands[i - 1]
              ? step.operands[i - 1]
              : Expand(slots[operand], calls[operand], call.axes);
    }
    return Add(step);
  }

  const std::vector<Step>& steps() const { return steps_; }

 private:
  int Add(Step step) {
    step.result = static_cast<int>(broadcast_.inputs.size() + steps_.size());
    steps_.push_back(step);
    return step.result;
  }

  // Repeats the value of `call` in `slot` until it has the `wanted` axes of the
  // tile, innermost first.
  int Expand(int slot, const LoopCall& call, AxisSet wanted) {
    for (int axis = broadcast_.rank() - 1; axis >= tiling_.axis; --axis) {
      if (!Has(wanted & ~call.axes, axis)) continue;
      const int64_t item_bytes = broadcast_.Stride(wanted, axis) * call.width;
      const int64_t times =
          axis == tiling_.axis ? tiling_.rows : broadcast_.shape[axis];
      const AxisSet outer = call.axes & ((1 << axis) - 1);
      slot = Add({.rate = RateOf(call.axes, tiling_),
                  .operands = {slot, slot, slot},
                  .count = broadcast_.Stride(outer, tiling_.axis),
                  .repeat = ChooseRepeatLoop(item_bytes, times),
                  .item_bytes = item_bytes,
                  .times = times});
    }
    return slot;
  }

  const Broadcast& broadcast_;
  const Tiling& tiling_;
  std::vector<Step> steps_;
};

// Renumbers the slots so that a value which lasts for one tile hands its slot
// on after its last use, which keeps a long program within the cache. Gives the
// number of slots.
int ShareSlots(std::vector<Step>& steps, int inputs) {
  std::vector<const Step*> last_use(inputs + steps.size());
  for (const Step& step : steps) {
    for (const int operand : step.operands) last_use[operand] = &step;
  }
  std::vector<int> shared(last_use.size());
  std::iota(shared.begin(), shared.end(), 0);
  std::vector<int> spare;
  int slots = inputs;
  std::fill_n(last_use.begin(), inputs, nullptr);
  for (Step& step : steps) {
    if (step.rate != Rate::kEachTile) last_use[step.result] = nullptr;
    if (spare.empty()) spare.push_back(slots++);
    step.result = shared[step.result] = spare.back();
    spare.pop_back();
    for (int& operand : step.operands) {
      if (last_use[operand] == &step) {
        spare.push_back(shared[operand]);
        last_use[operand] = nullptr;
      }
      operand = shared[operand];
    }
  }
  return slots;
}

}  // namespace

Rate RateOf(AxisSet axes, const Tiling& tiling) {
  if (Has(axes, tiling.axis)) return Rate::kEachTile;
  return axes % (1 << tiling.axis) != 0 ? Rate::kEachSweep : Rate::kOnce;
}

Schedule MakeSchedule(absl::Span<const LoopCall> calls,
                      const Broadcast& broadcast, const Tiling& tiling) {
  const int inputs = static_cast<int>(broadcast.inputs.size());
  StepList list(broadcast, tiling);
  std::vector<int> slots(calls.size());
  for (int i = 0; i < calls.size(); ++i) {
    slots[i] = i < inputs ? i : list.AddLoop(calls[i], calls, slots);
  }
  // No step changes less often than its operands, so this keeps them before it.
  Schedule schedule;
  for (const Rate rate : {Rate::kOnce, Rate::kEachSweep, Rate::kEachTile}) {
    for (const Step& step : list.steps()) {
      if (step.rate == rate) schedule.steps.push_back(step);
    }
  }
  schedule.slots = ShareSlots(schedule.steps, inputs);
  return schedule;
}

}  // namespace tensord::elementwise
