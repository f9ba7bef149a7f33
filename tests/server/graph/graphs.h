// Builds and runs graphs for tests.

#ifndef TENSORD_TESTS_SERVER_GRAPH_GRAPHS_H_
#define TENSORD_TESTS_SERVER_GRAPH_GRAPHS_H_

#include <string>
#include <utility>
#include <vector>

#include "kernels/elementwise/elementwise.h"
#include "server/graph/ir/builder.h"
#include "server/graph/plan/plan.h"
#include "server/graph/plan/planner.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {

// A GraphBuilder for operations that are known to be valid.
class TestGraph {
 public:
  Value Input(DType dtype, Dims shape);
  Value Add(Operation operation, Values inputs);
  Value Map(ElementOp op, const Values& inputs);
  Value Cast(Value value, DType to);
  Value Reshape(Value value, Dims shape);
  Graph Finish(Values outputs);

  GraphBuilder builder{Limits()};
};

// For options under which planning cannot fail.
Plan PlanOf(Graph graph, const PlanOptions& options);

// See Execute().
TestTensors RunPlan(const Plan& plan, const TestTensors& inputs,
                    int threads = 1);

// Runs each node as it is, with the reference kernels.
TestTensors RunAsItIs(const Graph& graph, const TestTensors& inputs);

TestTensors RandomInputs(const Graph& graph, Rng& rng);

// What each stage runs, without the backend and the method: "transpose".
std::vector<std::string> Families(const Plan& plan);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SERVER_GRAPH_GRAPHS_H_
