#include "server/formats/hub/extended_model.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tensord::formats::hub {
namespace {

Signature WithOutputs(Signature signature,
                      const std::vector<ExtraOutput>& extra) {
  for (const ExtraOutput& output : extra)
    signature.outputs.push_back(output.port);
  return signature;
}

class ExtendedModel final : public Model {
 public:
  ExtendedModel(std::unique_ptr<const Model> network,
                std::vector<ExtraOutput> extra, std::vector<TensorType> example)
      : Model(WithOutputs(network->signature(), extra),
              network->shared_account()),
        network_(std::move(network)),
        extra_(std::move(extra)),
        example_(std::move(example)) {}

  absl::StatusOr<Values> Build(absl::Span<const std::optional<Value>> inputs,
                               GraphBuilder& builder) const override {
    ABSL_ASSIGN_OR_RETURN(Values outputs, network_->Build(inputs, builder));
    for (const ExtraOutput& output : extra_) {
      ABSL_ASSIGN_OR_RETURN(
          const Value value,
          output.make(Emitter(builder), outputs[output.source]));
      outputs.push_back(value);
    }
    return outputs;
  }

  absl::StatusOr<Segment> BuildSegment(
      const Cut& after, absl::Span<const std::optional<Value>> inputs,
      absl::Span<const int> wanted, GraphBuilder& builder) const override {
    const auto own = std::ssize(network_->signature().outputs);
    std::vector<int> sources;
    for (const int port : wanted)
      sources.push_back(port < own ? port : extra_[port - own].source);
    ABSL_ASSIGN_OR_RETURN(
        Segment segment,
        network_->BuildSegment(after, inputs, sources, builder));
    for (size_t i = 0; i < wanted.size() && segment.cut.empty(); ++i) {
      if (wanted[i] < own) continue;
      ABSL_ASSIGN_OR_RETURN(
          segment.outputs[i],
          extra_[wanted[i] - own].make(Emitter(builder), segment.outputs[i]));
    }
    return segment;
  }

  std::vector<TensorType> ExampleInputs() const override { return example_; }
  Outline MakeOutline() const override { return network_->MakeOutline(); }

 private:
  const std::unique_ptr<const Model> network_;
  const std::vector<ExtraOutput> extra_;
  const std::vector<TensorType> example_;
};

}  // namespace

std::unique_ptr<const Model> Extend(std::unique_ptr<const Model> network,
                                    std::vector<ExtraOutput> extra,
                                    std::vector<TensorType> example) {
  return std::make_unique<ExtendedModel>(std::move(network), std::move(extra),
                                         std::move(example));
}

}  // namespace tensord::formats::hub
