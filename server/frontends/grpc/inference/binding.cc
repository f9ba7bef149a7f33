#include "server/frontends/grpc/inference/binding.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status.h"

namespace tensord::rpc::oip {
namespace {

using ::inference::InferParameter;
using ::inference::ModelInferRequest;
using Parameters = google::protobuf::Map<std::string, InferParameter>;

// A port's own name wins over another's alias. Each may be bound once.
template <typename Bound>
absl::StatusOr<int> FindPort(const std::vector<Port>& ports,
                             std::string_view name, const Bound& bound) {
  auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) {
    port = std::ranges::find_if(ports, [&](const Port& port) {
      return std::ranges::count(port.aliases, name) > 0;
    });
  }
  if (port == ports.end()) {
    return Invalid(
        "the model has none of that name, only ",
        absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) {
          *out += Quote(port.name);
        }));
  }
  const int index = static_cast<int>(port - ports.begin());
  if (std::ranges::count(bound, index, &Bound::value_type::port)) {
    return Invalid("is given twice");
  }
  return index;
}

absl::StatusOr<int64_t> Integer(const Parameters& parameters,
                                std::string_view key,
                                std::optional<int64_t> otherwise) {
  const auto found = parameters.find(key);
  if (found == parameters.end() && otherwise) return *otherwise;
  if (found != parameters.end() && found->second.has_int64_param()) {
    return found->second.int64_param();
  }
  return Invalid(key, ": an int64_param must go with shared_memory_region");
}

absl::StatusOr<std::optional<RegionSpan>> SharedSpan(
    const Parameters& parameters, FindRegions regions) {
  const auto name = parameters.find("shared_memory_region");
  if (name == parameters.end()) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const RegionRegistry* registry, regions());
  ABSL_ASSIGN_OR_RETURN(const int64_t offset,
                        Integer(parameters, "shared_memory_offset", 0));
  ABSL_ASSIGN_OR_RETURN(
      const int64_t size,
      Integer(parameters, "shared_memory_byte_size", std::nullopt));
  return registry->Span(name->second.string_param(), offset, size);
}

absl::StatusOr<TensorType> TypeOf(
    const ModelInferRequest::InferInputTensor& tensor, const Port& port,
    int max_batch_size) {
  if (tensor.datatype() != ProtocolName(port.dtype)) {
    return Invalid("datatype is ", Quote(tensor.datatype()),
                   ", but the model takes ", ProtocolName(port.dtype));
  }
  TensorType type{port.dtype,
                  Dims(tensor.shape().begin(), tensor.shape().end()),
                  port.quantization};
  const auto fits = [](int64_t length, int64_t wanted) {
    return wanted == Port::kAnyLength || length == wanted;
  };
  if (port.shape && !std::ranges::equal(type.shape, *port.shape, fits)) {
    return Invalid("shape is ", ToString(type.shape), ", but the model takes ",
                   ToString(*port.shape));
  }
  ABSL_RETURN_IF_ERROR(Validate(type));
  if (max_batch_size > 0 &&
      (type.shape.empty() || type.shape[0] > max_batch_size)) {
    return Invalid("shape is ", ToString(type.shape),
                   ", but the model's max_batch_size is ", max_batch_size);
  }
  return type;
}

class Binder {
 public:
  Binder(const Request& request, const ServedModel& served,
         wire::HeaderAllowance& allowance, FindRegions regions)
      : request_(request),
        served_(served),
        allowance_(allowance),
        regions_(regions) {}

  absl::Status BindInputs() {
    for (int i = 0; i < request_.header.inputs_size(); ++i) {
      ABSL_RETURN_IF_ERROR(AddInput(i)).SetPrepend()
          << About("input", request_.header.inputs(i).name());
    }
    if (raw_used_ < request_.raw_inputs.size()) {
      return Invalid("raw_input_contents: has ", request_.raw_inputs.size(),
                     " entries for ", raw_used_, " inputs");
    }
    const std::vector<Port>& ports = served_.signature.inputs;
    for (int port = 0; port < std::ssize(ports); ++port) {
      if (ports[port].optional ||
          std::ranges::count(binding.inputs, port, &Binding::Input::port)) {
        continue;
      }
      return Invalid(About("input", ports[port].name),
                     "the model needs it, and the request lacks it");
    }
    std::ranges::sort(binding.inputs, {}, &Binding::Input::port);
    return absl::OkStatus();
  }

  absl::Status BindOutputs() {
    for (const auto& tensor : request_.header.outputs()) {
      ABSL_RETURN_IF_ERROR(AddOutput(tensor)).SetPrepend()
          << About("output", tensor.name());
    }
    if (!binding.outputs.empty()) return absl::OkStatus();
    int port = 0;
    for (const Port& output : served_.signature.outputs) {
      binding.outputs.push_back({port++, output.name});
    }
    return absl::OkStatus();
  }

  Binding binding;

 private:
  absl::Status AddInput(int index) {
    const auto& tensor = request_.header.inputs(index);
    const Request::Contents& contents = request_.contents[index];
    ABSL_ASSIGN_OR_RETURN(
        const int port,
        FindPort(served_.signature.inputs, tensor.name(), binding.inputs));
    Binding::Input& input =
        binding.inputs.emplace_back(Binding::Input{port, tensor.name()});
    ABSL_ASSIGN_OR_RETURN(
        input.type,
        TypeOf(tensor, served_.signature.inputs[port], served_.max_batch_size));
    ABSL_ASSIGN_OR_RETURN(input.shared,
                          SharedSpan(tensor.parameters(), regions_));
    if (!contents.empty() && (input.shared || !request_.raw_inputs.empty())) {
      return Invalid("contents cannot go with ",
                     input.shared ? "shared memory" : "raw_input_contents");
    }
    if (input.shared) {
      if (input.shared->size == static_cast<uint64_t>(input.type.bytes())) {
        return absl::OkStatus();
      }
      return Invalid("shared_memory_byte_size is ", input.shared->size,
                     ", but ", ToString(input.type), " takes ",
                     input.type.bytes());
    }
    if (request_.raw_inputs.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          input.elements,
          DecodeContents(contents, input.type.dtype, allowance_));
    } else if (raw_used_ < request_.raw_inputs.size()) {
      input.elements = wire::Elements::Raw(request_.raw_inputs[raw_used_++]);
    } else {
      return Invalid("raw_input_contents has no entry left for it");
    }
    return input.elements.CheckCount(input.type);
  }

  absl::Status AddOutput(
      const ModelInferRequest::InferRequestedOutputTensor& tensor) {
    ABSL_ASSIGN_OR_RETURN(
        const int port,
        FindPort(served_.signature.outputs, tensor.name(), binding.outputs));
    if (tensor.parameters().contains("classification")) {
      return absl::UnimplementedError(
          "the classification extension is not supported; put a TopK in the "
          "model");
    }
    ABSL_ASSIGN_OR_RETURN(auto shared,
                          SharedSpan(tensor.parameters(), regions_));
    binding.outputs.push_back({port, tensor.name(), std::move(shared)});
    return absl::OkStatus();
  }

  const Request& request_;
  const ServedModel& served_;
  wire::HeaderAllowance& allowance_;
  FindRegions regions_;
  size_t raw_used_ = 0;
};

}  // namespace

absl::Status Binding::Input::Read(std::byte* out) const {
  if (shared) {
    std::copy_n(shared->data(), shared->size, out);
  } else {
    ABSL_RETURN_IF_ERROR(elements.Read(type, out)).SetPrepend()
        << About("input", name);
  }
  return absl::OkStatus();
}

absl::StatusOr<Binding> Bind(const Request& request, const ServedModel& served,
                             wire::HeaderAllowance& allowance,
                             FindRegions regions) {
  Binder binder(request, served, allowance, regions);
  ABSL_RETURN_IF_ERROR(binder.BindInputs());
  ABSL_RETURN_IF_ERROR(binder.BindOutputs());
  return std::move(binder.binding);
}

std::string About(std::string_view kind, std::string_view name) {
  return absl::StrCat(kind, " ", Quote(name), ": ");
}

}  // namespace tensord::rpc::oip
