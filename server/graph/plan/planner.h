// Turns a graph into a plan.
//
// Every shape in a graph is known, so every choice can be made before the first
// element arrives. The planner takes five steps:
//
//   1. Simplify() and PrepareNetwork() rewrite nodes into cheaper ones.
//   2. The WeightStore computes what depends on weights alone, or finds it
//      done.
//   3. Fuse() joins elementwise nodes, and runs chains of large tensors in
//      tiles.
//   4. Each node that is left, but for an alias, gets a kernel and is a stage.
//   5. Each intermediate gets an offset in one workspace, which it gives up
//      after its last reader.
//
// Take an image that is scaled, centred by a mean from the model, and shrunk:
//
//   a = cast(x)   b = a / 256   m = transpose(mean)   c = b - m   y = pool(c)
//
// Step 1 makes the division a product. Step 2 transposes the mean, once for all
// the model's plans. Step 3 joins a, b and c into one program, and has the pool
// take each 128 KiB of c as it is made. That leaves one stage, and a workspace
// of a tile for each thread, where the graph had three whole float32 images.
//
// No choice depends on the load, the threads or earlier plans. That is why a
// result depends on its request alone.

#ifndef TENSORD_SERVER_GRAPH_PLAN_PLANNER_H_
#define TENSORD_SERVER_GRAPH_PLAN_PLANNER_H_

#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/graph.h"
#include "server/graph/plan/kernel_cache.h"
#include "server/graph/plan/plan.h"

namespace tensord {

class WeightStore;

struct PlanOptions {
  // With Backend::kReference the graph is planned as it is, by steps 4 and 5.
  Backend backend = Backend::kAuto;
  int threads = 1;  // See KernelOptions.

  // What plans share. Without `weights`, step 2 is left out.
  WeightStore* weights = nullptr;
  KernelCache* kernels = nullptr;

  // If given, tables past the first MiB are reserved here before they are
  // made, and given back when the plan is returned. See Plan::Reserve().
  MemoryBudget* budget = nullptr;

  // Computes on weights, and says when to stop.
  ThreadPool* pool = &SerialPool();
};

// Fails if the budget has no room, if a kernel refuses a weight's elements, and
// with CANCELLED soon after the pool asks to stop.
absl::StatusOr<Plan> MakePlan(Graph graph, const PlanOptions& options = {});

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_PLANNER_H_
