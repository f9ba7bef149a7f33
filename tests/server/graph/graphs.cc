#include "tests/server/graph/graphs.h"

#include "absl/strings/str_split.h"

namespace tensord::test {
namespace {

class PlanKernel final : public Kernel {
 public:
  explicit PlanKernel(const Plan& plan) : Kernel("plan"), plan_(plan) {}

  int64_t scratch_bytes() const override { return plan_.workspace_bytes(); }
  void Run(const KernelArgs& args) const override { CHECK_OK(plan_.Run(args)); }

 private:
  const Plan& plan_;
};

}  // namespace

Value TestGraph::Input(DType dtype, Dims shape) {
  return builder.AddInput({dtype, std::move(shape)}).value();
}

Value TestGraph::Add(Operation operation, Values inputs) {
  return builder.Add(std::move(operation), std::move(inputs)).value();
}

Value TestGraph::Map(ElementOp op, const Values& inputs) {
  Instruction instruction{op, {0, 1, 2}};
  instruction.operands.resize(inputs.size());
  return Add(ElementwiseSpec{{instruction}}, inputs);
}

Value TestGraph::Cast(Value value, DType to) {
  return Add(ElementwiseSpec{{{ElementOp::kCast, {0}, to}}}, {value});
}

Value TestGraph::Reshape(Value value, Dims shape) {
  return builder.Reshape(value, std::move(shape)).value();
}

Graph TestGraph::Finish(Values outputs) {
  return std::move(builder).Finish(std::move(outputs));
}

Plan PlanOf(Graph graph, const PlanOptions& options) {
  return MakePlan(std::move(graph), options).value();
}

TestTensors RunPlan(const Plan& plan, const TestTensors& inputs, int threads) {
  TestTensors outputs;
  for (const TensorType& type : plan.outputs()) outputs.emplace_back(type);
  Execute(PlanKernel(plan), inputs, outputs, threads);
  return outputs;
}

TestTensors RunAsItIs(const Graph& graph, const TestTensors& inputs) {
  return RunPlan(PlanOf(graph, {Backend::kReference}), inputs);
}

TestTensors RandomInputs(const Graph& graph, Rng& rng) {
  TestTensors inputs;
  for (const Value input : graph.inputs) {
    inputs.push_back(TestTensor::Random(graph.type(input), rng));
  }
  return inputs;
}

std::vector<std::string> Families(const Plan& plan) {
  std::vector<std::string> families;
  for (const Plan::Stage& stage : plan.stages()) {
    const std::vector<std::string> words =
        absl::StrSplit(stage.implementation(), ':');
    families.push_back(words.at(1));
  }
  return families;
}

}  // namespace tensord::test
