#include "server/formats/tflite/op_context.h"

#include <cstdint>
#include <optional>

#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord::formats::tflite_format {

Expr OpContext::Dequantized(int index) const {
  const std::optional<Quantization> quantization = type(index).quantization;
  if (!quantization) return input(index);
  const Expr centred =
      MapWith(ElementOp::kSub, Cast(input(index), DType::kFloat32),
              int64_t{quantization->zero_point});
  return MapWith(ElementOp::kMul, centred, quantization->scale);
}

Expr OpContext::Activate(const Expr& x, file::Fused fused) const {
  ABSL_ASSIGN_OR_RETURN(const Activation activation, ToActivation(fused));
  if (activation == Activation::kNone) return x;
  const bool symmetric = activation == Activation::kRelu1;
  Expr floored = MapWith(ElementOp::kMax, x, symmetric ? -1.0 : 0.0);
  if (activation == Activation::kRelu) return floored;
  return MapWith(ElementOp::kMin, floored, symmetric ? 1.0 : 6.0);
}

Expr OpContext::ToOutputType(const Expr& x, int index) const {
  const SubgraphTensor& declared = output(index);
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

const void* OpContext::EmptyTable() {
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
