// A graph made ready to run: its kernels, and a place for each tensor.
// planner.h says how one is made.

#ifndef TENSORD_SERVER_GRAPH_PLAN_PLAN_H_
#define TENSORD_SERVER_GRAPH_PLAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/clock.h"
#include "base/shared_reservation.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/graph.h"

namespace tensord {

// Immutable, so any number of threads may run one at once.
class Plan {
 public:
  // Where a tensor lies while the plan runs.
  struct Place {
    enum class Region { kInput, kOutput, kConstant, kWorkspace };
    Region region = Region::kWorkspace;
    int64_t index = 0;  // In the workspace, an offset.
  };

  struct Stage {
    std::shared_ptr<const Kernel> kernel;  // Null if the result is empty.
    TensorType result;
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    int64_t scratch_offset = 0;
    bool splits = false;  // Whether it is long enough to share among threads.
    absl::Span<const char> weights;  // For a layer, what it multiplies by.
    std::string_view operation;      // Its name.
    Cost cost;
    std::vector<std::string> contexts;  // Of the nodes whose work it does.

    std::string_view implementation() const {
      return kernel ? kernel->name() : std::string_view("reference:empty");
    }
  };

  TensorTypes inputs() const { return inputs_; }
  TensorTypes outputs() const { return outputs_; }
  absl::Span<const Stage> stages() const { return stages_; }
  const Cut& cut() const { return cut_; }  // See Graph::cut.

  int64_t input_bytes() const { return input_bytes_; }
  int64_t output_bytes() const { return output_bytes_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // Roughly how long a run takes one thread, in the units of Cost::time.
  int64_t cost() const { return cost_; }

  // What its layers read, and an address that all its model's plans share.
  int64_t layer_bytes() const { return layer_bytes_; }
  const void* model() const { return model_; }

  // Roughly the memory that the plan keeps alive, besides weights.
  int64_t footprint() const { return footprint_; }

  // Counts the footprint in `budget`, once, for as long as anyone has a share.
  absl::StatusOr<SharedReservation::Share> Reserve(MemoryBudget& budget) const {
    return reservation_->Join(budget, footprint_);
  }

  // Takes a buffer for each input and output, and workspace_bytes() of scratch
  // memory. Fails if a kernel refuses the elements, as for a bad index, and
  // with CANCELLED soon after the pool asks to stop. Unless `times` is empty,
  // it receives that of each stage.
  absl::Status Run(const KernelArgs& args,
                   absl::Span<Clock::duration> times = {}) const;

  // The same, from stage `next` to the end of a layer or of the plan. Moves
  // `next` on.
  absl::Status RunLayer(const KernelArgs& args, size_t& next,
                        absl::Span<Clock::duration> times) const;

  // The weights of the layer after the one that RunLayer() would run, if any.
  absl::Span<const char> UpcomingWeights(size_t next) const;

 private:
  friend class Planner;

  Plan() = default;

  absl::Status RunStage(const Stage& stage, const KernelArgs& args) const;

  std::vector<TensorType> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<Constant> constants_;
  std::vector<Stage> stages_;
  Cut cut_;
  int64_t input_bytes_ = 0;
  int64_t output_bytes_ = 0;
  int64_t workspace_bytes_ = 0;
  int64_t cost_ = 0;
  int64_t layer_bytes_ = 0;
  const void* model_ = nullptr;
  int64_t footprint_ = 0;
  std::unique_ptr<SharedReservation> reservation_ =
      std::make_unique<SharedReservation>();
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_PLAN_H_
