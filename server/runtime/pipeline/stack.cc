#include "server/runtime/pipeline/stack.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord {

absl::Status Stack::Add(int64_t item, Result part) {
  whole_.timeline.Add(part.timeline);
  whole_.images += part.images;
  whole_.tokens += part.tokens;
  whole_.executions += part.executions;
  whole_.dispatch = part.dispatch;
  std::ranges::move(part.stages, std::back_inserter(whole_.stages));
  if (part.outputs.empty()) return absl::OkStatus();
  if (types_.empty()) {
    ABSL_RETURN_IF_ERROR(Allocate(part));
  }
  for (size_t i = 0; i < part.outputs.size(); ++i) {
    const TensorType& type = part.outputs[i].type();
    if (type != types_[i]) {
      return Invalid("element ", item, " gives an output of ", ToString(type),
                     " where another gives ", ToString(types_[i]),
                     "; send them in separate requests");
    }
    std::copy_n(part.outputs[i].data(), type.bytes(),
                whole_.outputs[i].data() + item * type.bytes());
  }
  return absl::OkStatus();
}

absl::Status Stack::Allocate(Result& first) {
  std::vector<TensorType> types;
  std::vector<TensorType> joined;
  for (const Tensor& output : first.outputs) {
    types.push_back(output.type());
    TensorType& type = joined.emplace_back(output.type());
    if (items_ == 1) continue;
    if (type.shape.empty()) type.shape = {1};
    type.shape[0] *= items_;
    ABSL_RETURN_IF_ERROR(
        CheckLimit("an output's bytes", type.bytes(),
                   request_.executor().limits().max_tensor_bytes));
  }
  ABSL_RETURN_IF_ERROR(request_.Accept(joined));
  if (items_ == 1) {
    whole_.outputs = std::exchange(first.outputs, {});
    return absl::OkStatus();
  }
  absl::InlinedVector<Tensor, 1> outputs;
  for (const TensorType& type : joined) {
    ABSL_ASSIGN_OR_RETURN(HeldBuffer elements,
                          request_.executor().Allocate(type.bytes()));
    outputs.emplace_back(type, std::move(elements));
  }
  whole_.outputs = std::move(outputs);
  types_ = std::move(types);
  return absl::OkStatus();
}

}  // namespace tensord
