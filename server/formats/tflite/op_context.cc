#include "server/formats/tflite/op_context.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/formats/tflite/quantization.h"

namespace tensord::formats::tflite_format {

Expr OpContext::Dequantized(int index, DType dtype) const {
  if (const auto& channels = declared_input(index).channels) {
    return Dequantize(*this, input(index), *channels, dtype);
  }
  const std::optional<Quantization> quantization = type(index).quantization;
  if (!quantization) return input(index);
  return Dequantize(*this, input(index), *quantization, dtype);
}

Expr OpContext::Relabelled() const {
  return type().quantization ? ToOutputType(input()) : input();
}

Expr OpContext::Activate(const Expr& x, file::Fused fused) const {
  if (fused == file::Fused::TANH) return Map(ElementOp::kTanh, {x});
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
    stored = Quantize(*this, x, *declared.quantization, declared.dtype);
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
      std::string name = file::EnumNameFused(fused);
      if (name.empty()) name = absl::StrCat(static_cast<int>(fused));
      return Invalid("fused activation: ", name,
                     " is not NONE, RELU, RELU_N1_TO_1, RELU6 or TANH");
  }
}

absl::StatusOr<Dims> DistinctAxes(std::string_view field, DimsView axes,
                                  int rank) {
  Dims distinct;
  for (const int64_t given : axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(field, given, rank));
    if (std::ranges::count(distinct, axis) == 0) distinct.push_back(axis);
  }
  return distinct;
}

}  // namespace tensord::formats::tflite_format
