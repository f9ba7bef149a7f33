#include "server/formats/tflite/call.h"

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

absl::StatusOr<Values> AsValues(const Expr& x) { return Collect({x}); }
absl::StatusOr<Values> AsValues(absl::StatusOr<Values> all) { return all; }

// The values of a program's tensors, during one build.
class Frame {
 public:
  Frame(const Program& program, GraphBuilder& builder)
      : program_(program),
        builder_(builder),
        values_(program.tensors.size(), kOmitted) {}

  void Write(int64_t index, Value value) { values_[index] = value; }

  Values Read(const Dims& indices) {
    Values values;
    for (const int64_t index : indices) {
      values.push_back(index == kOmitted ? kOmitted : Read(index));
    }
    return values;
  }

  absl::Status Lower(const Node& node) {
    builder_.set_context(node.context);
    const Call call(program_, node, Read(node.inputs), builder_);
    ABSL_ASSIGN_OR_RETURN(
        const Values results,
        std::visit([&](auto lower) { return AsValues(lower(call)); },
                   node.op->lower));
    ABSL_RETURN_IF_ERROR(
        CheckLength("outputs", node.outputs.size(), results.size()));
    for (int i = 0; i < std::ssize(results); ++i) {
      ABSL_ASSIGN_OR_RETURN(values_[node.outputs[i]],
                            call.Conform(results[i], i));
    }
    return absl::OkStatus();
  }

 private:
  Value Read(int64_t index) {
    const std::optional<Constant>& constant = program_.tensors[index].constant;
    if (constant && values_[index] == kOmitted) {
      values_[index] = builder_.AddWeight(*constant);
    }
    return values_[index];
  }

  const Program& program_;
  GraphBuilder& builder_;
  std::vector<Value> values_;
};

}  // namespace

absl::StatusOr<Values> Lower(const Program& program,
                             absl::Span<const std::optional<Value>> inputs,
                             GraphBuilder& builder) {
  Frame frame(program, builder);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t index = program.inputs[i];
    ABSL_ASSIGN_OR_RETURN(
        const Value value,
        builder.SetQuantization(inputs[i].value(),
                                program.tensors[index].quantization));
    frame.Write(index, value);
  }
  for (const Node& node : program.nodes) {
    ABSL_RETURN_IF_ERROR(frame.Lower(node)).SetPrepend() << node.context;
  }
  return frame.Read(program.outputs);
}

Expr Call::Real(int index) const {
  const std::optional<Quantization> quantization = type(index).quantization;
  if (!quantization) return input(index);
  const Expr centred =
      MapWith(ElementOp::kSub, Cast(input(index), DType::kFloat32),
              int64_t{quantization->zero_point});
  return MapWith(ElementOp::kMul, centred, quantization->scale);
}

Expr Call::Activate(const Expr& x, file::Fused fused) const {
  ABSL_ASSIGN_OR_RETURN(const Activation activation, ToActivation(fused));
  if (activation == Activation::kNone) return x;
  const bool symmetric = activation == Activation::kRelu1;
  Expr floored = MapWith(ElementOp::kMax, x, symmetric ? -1.0 : 0.0);
  if (activation == Activation::kRelu) return floored;
  return MapWith(ElementOp::kMin, floored, symmetric ? 1.0 : 6.0);
}

Expr Call::Conform(const Expr& x, int index) const {
  const Tensor& declared = output(index);
  ABSL_ASSIGN_OR_RETURN(const TensorType computed, TypeOf(x));
  Expr stored = x;
  if (declared.quantization && IsFloat(computed.dtype)) {
    const auto [scale, zero_point] = *declared.quantization;
    const Expr steps =
        Map(ElementOp::kRoundAway, {MapWith(ElementOp::kDiv, x, scale)});
    stored = Cast(MapWith(ElementOp::kAdd, steps, int64_t{zero_point}),
                  declared.dtype);
  } else if (computed.dtype != declared.dtype) {
    return Invalid("output ", index, ": the model declares ", declared.dtype,
                   " but computes ", computed.dtype);
  }
  ABSL_RETURN_IF_ERROR(stored.status());
  return builder().SetQuantization(*stored, declared.quantization);
}

const void* Call::EmptyTable() {
  // A vtable of no fields, and then a table that points back to it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

absl::StatusOr<Activation> ToActivation(file::Fused fused) {
  switch (fused) {
    case file::Fused::NONE:
      return Activation::kNone;
    case file::Fused::RELU:
      return Activation::kRelu;
    case file::Fused::RELU_N1_TO_1:
      return Activation::kRelu1;
    case file::Fused::RELU6:
      return Activation::kRelu6;
    default:
      return Invalid("fused activation: number ", static_cast<int>(fused),
                     " is not NONE, RELU, RELU_N1_TO_1 or RELU6");
  }
}

}  // namespace tensord::formats::tflite_format
