// A graph made ready to run: its kernels, and a place for each tensor.

#ifndef TENSORD_SERVER_GRAPH_PLAN_PLAN_H_
#define TENSORD_SERVER_GRAPH_PLAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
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
    KernelPtr kernel;  // Null if the result has no elements.
    TensorType result;
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    int64_t scratch_offset = 0;
    bool splits = false;  // Whether it is long enough to share among threads.
    std::string context;

    std::string_view implementation() const {
      return kernel ? kernel->name() : std::string_view("reference:empty");
    }
  };

  // Each node of the fused graph is a stage, but for aliases. With
  // Backend::kReference the graph is planned as it is.
  Plan(const Graph& graph, const KernelOptions& options);

  TensorTypes inputs() const { return inputs_; }
  TensorTypes outputs() const { return outputs_; }
  absl::Span<const Stage> stages() const { return stages_; }

  int64_t input_bytes() const { return input_bytes_; }
  int64_t output_bytes() const { return output_bytes_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // Roughly the bytes that a run moves, with arithmetic counted as traffic.
  int64_t cost() const { return cost_; }

  // Roughly the memory that the plan itself holds.
  int64_t footprint() const { return footprint_; }

  // Takes a buffer for each input and output, and workspace_bytes() of scratch
  // memory. Fails only if a kernel refuses the elements, as for a bad index.
  absl::Status Run(const KernelArgs& args) const;

 private:
  friend class Planner;

  std::vector<TensorType> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<Constant> constants_;
  std::vector<Stage> stages_;
  int64_t input_bytes_ = 0;
  int64_t output_bytes_ = 0;
  int64_t workspace_bytes_ = 0;
  int64_t cost_ = 0;
  int64_t footprint_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_PLAN_H_
