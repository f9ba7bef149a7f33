#include "server/serving/inference/binding.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/runtime/strings.h"
#include "server/serving/inference/datatype.h"

namespace tensord {
namespace {

// A port's own name wins over another's alias.
absl::StatusOr<const ServedPort*> FindPort(const std::vector<ServedPort>& ports,
                                           std::string_view name) {
  auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) {
    port = std::ranges::find_if(ports, [&](const Port& port) {
      return absl::c_linear_search(port.aliases, name);
    });
  }
  if (port != ports.end()) return &*port;
  return Invalid(
      "the model has none of that name, only ",
      absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) {
        *out += Quote(port.name);
      }));
}

bool Takes(const std::optional<Dims>& pattern, DimsView shape) {
  return !pattern || Fits(shape, *pattern);
}

absl::Status CheckBatch(DimsView shape, int max_batch_size) {
  if (max_batch_size == 0 || (!shape.empty() && shape[0] <= max_batch_size)) {
    return absl::OkStatus();
  }
  return Invalid("shape is ", ToString(shape),
                 ", but the model's max_batch_size is ", max_batch_size);
}

absl::StatusOr<TensorType> TypeOf(const InferRequest::Input& input,
                                  const ServedPort& port, int max_batch_size) {
  if (input.datatype != ProtocolName(port)) {
    return Invalid("datatype is ", Quote(input.datatype),
                   ", but the model takes ", ProtocolName(port));
  }
  TensorType type{port.dtype, Dims(input.shape.begin(), input.shape.end()),
                  port.quantization};
  if (!Takes(port.shape, type.shape) &&
      !(port.reshape && Takes(port.plain_shape, type.shape))) {
    return Invalid("shape is ", ToString(type.shape), ", but the model takes ",
                   ToString(*port.shape));
  }
  ABSL_RETURN_IF_ERROR(Validate(type));
  ABSL_RETURN_IF_ERROR(CheckBatch(type.shape, max_batch_size));
  if (input.shared && !port.is_strings() &&
      std::cmp_not_equal(input.shared->size, type.bytes())) {
    return Invalid("shared_memory_byte_size is ", input.shared->size, ", but ",
                   ToString(type), " takes ", type.bytes());
  }
  return type;
}

absl::StatusOr<StepTask::Input> BindStrings(const InferRequest::Input& input,
                                            int position,
                                            const ServedPort& port,
                                            int max_batch_size,
                                            InferCall& call) {
  Dims shape(input.shape.begin(), input.shape.end());
  ABSL_RETURN_IF_ERROR(port.is_strings()
                           ? TypeOf(input, port, max_batch_size).status()
                           : Validate(TensorType{DType::kUint8, shape}));
  const int64_t count = Product(shape);
  if (count == 0)
    return Invalid("shape is ", ToString(shape),
                   ", but it needs at least one element");
  ABSL_RETURN_IF_ERROR(CheckLimit("strings", count, kMaxStrings));
  ABSL_RETURN_IF_ERROR(
      CheckBatch({count}, port.is_strings() ? 0 : max_batch_size));
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes,
                        input.shared ? static_cast<int64_t>(input.shared->size)
                                     : call.CheckStrings(position, count));
  return StepTask::Input{
      port.index, {DType::kUint8, {bytes}}, std::move(shape)};
}

absl::StatusOr<StepTask::Input> BindNumbers(const InferRequest::Input& input,
                                            int position,
                                            const ServedPort& port,
                                            int max_batch_size, InferCall& call,
                                            bool& reshapes) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, TypeOf(input, port, max_batch_size));
  if (!input.shared) {
    ABSL_RETURN_IF_ERROR(call.CheckElements(position, type));
  }
  if (port.reshape && Fits(type.shape, *port.shape)) {
    type.shape = MapShape(type.shape, *port.shape, *port.reshape);
  } else if (port.reshape) {
    reshapes = false;
  }
  return StepTask::Input{port.index, std::move(type)};
}

absl::Status AddInput(const InferRequest& request, int position,
                      const ServedSignature& signature, InferCall& call,
                      Binding& binding) {
  const InferRequest::Input& input = request.inputs[position];
  ABSL_ASSIGN_OR_RETURN(const ServedPort* port,
                        FindPort(signature.inputs, input.name));
  const auto next = std::ranges::lower_bound(binding.inputs, port->index, {},
                                             &StepTask::Input::port);
  if (next != binding.inputs.end() && next->port == port->index) {
    return Invalid("is given twice");
  }
  const bool strings =
      input.datatype == kBytesName && port->content != Port::Content::kNumbers;
  const int most = signature.max_batch_size;
  ABSL_ASSIGN_OR_RETURN(
      StepTask::Input bound,
      strings
          ? BindStrings(input, position, *port, most, call)
          : BindNumbers(input, position, *port, most, call, binding.reshapes));
  binding.positions.insert(
      binding.positions.begin() + (next - binding.inputs.begin()), position);
  binding.inputs.insert(next, std::move(bound));
  return absl::OkStatus();
}

absl::Status AddOutput(const ServedSignature& signature, std::string_view name,
                       Binding& binding) {
  ABSL_ASSIGN_OR_RETURN(const ServedPort* port,
                        FindPort(signature.outputs, name));
  if (absl::c_linear_search(binding.output_ports, port)) {
    return Invalid("is given twice");
  }
  binding.output_ports.push_back(port);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Binding> Bind(const InferRequest& request,
                             const ServedSignature& signature,
                             InferCall& call) {
  Binding binding;
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    ABSL_RETURN_IF_ERROR(AddInput(request, i, signature, call, binding))
            .SetPrepend()
        << About("input", request.inputs[i].name);
  }
  for (const ServedPort& port : signature.inputs) {
    if (!port.optional && !std::ranges::count(binding.inputs, port.index,
                                              &StepTask::Input::port)) {
      return Invalid(About("input", port.name),
                     "the model needs it, and the request lacks it");
    }
  }
  for (const InferRequest::Output& output : request.outputs) {
    ABSL_RETURN_IF_ERROR(AddOutput(signature, output.name, binding))
            .SetPrepend()
        << About("output", output.name);
  }
  if (request.outputs.empty()) {
    for (const ServedPort& port : signature.outputs) {
      binding.output_ports.push_back(&port);
    }
  }
  for (const ServedPort* port : binding.output_ports) {
    binding.outputs.push_back(port->index);
  }
  return binding;
}

}  // namespace tensord
