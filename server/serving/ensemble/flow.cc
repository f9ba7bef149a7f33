#include "server/serving/ensemble/flow.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/common/ports.h"
#include "server/serving/inference/datatype.h"
#include "server/serving/inference/request.h"

namespace tensord {
namespace {

using StepConfig = inference::ModelEnsembling::Step;

template <typename Entry>
absl::StatusOr<Port> PortOf(const Entry& entry) {
  Port port = {
      .name = entry.name(),
      .dtype = FromConfigType(entry.data_type()).value_or(DType::kUint8)};
  if (entry.data_type() == inference::TYPE_STRING) {
    port.content = Port::Content::kFiles;
  } else if (!FromConfigType(entry.data_type())) {
    return Invalid(Quote(entry.name()), " needs a data_type");
  }
  return port;
}

absl::StatusOr<Port> MemberPort(std::string_view side,
                                const std::vector<ServedPort>& ports,
                                const std::string& name) {
  for (const Port& port : ports) {
    if (port.name == name || std::ranges::count(port.aliases, name) > 0)
      return port;
  }
  return Invalid(side, "_map: the key ", Quote(name), " is no ", side,
                 " of that model; the values are the ensemble's names");
}

class FlowReader {
 public:
  explicit FlowReader(const Repository& repository) : repository_(repository) {}

  absl::StatusOr<Flow> Read(const inference::ModelConfig& config) && {
    flow_.signature.platform = "ensemble";
    for (const inference::ModelInput& entry : config.input()) {
      ABSL_ASSIGN_OR_RETURN(Port port, PortOf(entry),
                            _.SetPrepend() << "input ");
      port.optional = entry.optional();
      flow_.signature.inputs.push_back(port);
      ABSL_RETURN_IF_ERROR(Define(entry.name(), port).status());
    }
    ABSL_RETURN_IF_ERROR(AddSteps(config.ensemble_scheduling()));
    for (const inference::ModelOutput& entry : config.output()) {
      ABSL_RETURN_IF_ERROR(AddOutput(entry)).SetPrepend()
          << About("output", entry.name());
    }
    if (flow_.outputs.empty()) return Invalid("an ensemble needs an output");
    ABSL_RETURN_IF_ERROR(formats::CheckPorts(flow_.signature));
    return std::move(flow_);
  }

 private:
  struct Made {
    int index;
    Port port;  // Its maker's.
  };

  absl::StatusOr<int> Define(const std::string& tensor, const Port& port) {
    if (!made_.emplace(tensor, Made{flow_.tensors, port}).second)
      return Invalid("the tensor ", Quote(tensor), " is made twice");
    return flow_.tensors++;
  }

  // Null if all that `step` reads has been made.
  const std::string* Awaited(const StepConfig& step) const {
    for (const auto& [port, tensor] : step.input_map()) {
      if (!made_.contains(tensor)) return &tensor;
    }
    return nullptr;
  }

  absl::Status AddSteps(const inference::ModelEnsembling& ensemble) {
    ABSL_RETURN_IF_ERROR(
        CheckLimit("steps", ensemble.step_size(), kMaxEnsembleSteps));
    std::vector<const StepConfig*> left;
    for (const StepConfig& step : ensemble.step()) left.push_back(&step);
    while (!left.empty()) {
      const auto next = std::ranges::find_if(left, [&](const StepConfig* step) {
        return Awaited(*step) == nullptr;
      });
      if (next == left.end()) {
        return Invalid(
            "step ", Quote(left[0]->model_name()), ": it reads ",
            Quote(*Awaited(*left[0])),
            ", which is no input, and which no step makes before it");
      }
      ABSL_RETURN_IF_ERROR(AddStep(**next)).SetPrepend()
          << "step " << Quote((*next)->model_name()) << ": ";
      left.erase(next);
    }
    return absl::OkStatus();
  }

  absl::Status AddStep(const StepConfig& step) {
    // A version that is left out reads as 0.
    Flow::Member member = {
        step.model_name(),
        step.model_version() > 0 ? absl::StrCat(step.model_version()) : ""};
    ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                          repository_.Find(member.model, member.version));
    for (const auto& [name, tensor] : step.input_map()) {
      ABSL_ASSIGN_OR_RETURN(
          const Port port, MemberPort("input", served->signature.inputs, name));
      const auto& [index, made] = made_.at(tensor);
      const bool takes_files = port.content == Port::Content::kPixelsOrFiles;
      if (ProtocolName(port) != ProtocolName(made) &&
          !(takes_files && made.is_strings())) {
        return Invalid(Quote(tensor), " is ", ProtocolName(made),
                       ", but the model's ", Quote(name), " is ",
                       ProtocolName(port));
      }
      if (takes_files && !made.is_strings() &&
          index < std::ssize(flow_.signature.inputs)) {
        flow_.signature.inputs[index].content = port.content;
      }
      member.inputs.push_back({port.name, index});
    }
    for (const Port& port : served->signature.inputs) {
      if (!port.optional && std::ranges::count(member.inputs, port.name,
                                               &Flow::Link::port) == 0) {
        return Invalid("input_map: it lacks the model's ", Quote(port.name));
      }
    }
    for (const auto& [name, tensor] : step.output_map()) {
      ABSL_ASSIGN_OR_RETURN(
          const Port port,
          MemberPort("output", served->signature.outputs, name));
      ABSL_ASSIGN_OR_RETURN(const int index, Define(tensor, port));
      member.outputs.push_back({port.name, index});
    }
    flow_.members.push_back(std::move(member));
    return absl::OkStatus();
  }

  absl::Status AddOutput(const inference::ModelOutput& entry) {
    const auto made = made_.find(entry.name());
    if (made == made_.end() ||
        made->second.index < std::ssize(flow_.signature.inputs))
      return Invalid("no step makes it");
    ABSL_ASSIGN_OR_RETURN(Port port, PortOf(entry));
    if (ProtocolName(port) != ProtocolName(made->second.port)) {
      return Invalid("it is ", ProtocolName(port), ", but its step gives ",
                     ProtocolName(made->second.port));
    }
    port.labels = made->second.port.labels;
    port.quantization = made->second.port.quantization;
    flow_.signature.outputs.push_back(std::move(port));
    flow_.outputs.push_back(made->second.index);
    return absl::OkStatus();
  }

  const Repository& repository_;
  Flow flow_;
  std::map<std::string, Made> made_;
};

}  // namespace

absl::StatusOr<Flow> Flow::Read(const inference::ModelConfig& config,
                                const Repository& repository) {
  return FlowReader(repository).Read(config);
}

}  // namespace tensord
