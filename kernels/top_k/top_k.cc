#include "kernels/top_k/top_k.h"

#include <bit>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/reduce/layout.h"
#include "kernels/top_k/implementations.h"

namespace tensord {

absl::StatusOr<InferredTypes> InferTypes(const TopKSpec& spec,
                                         TensorTypes inputs) {
  TensorType values = inputs[0];
  if (values.dtype == DType::kBool) {
    return absl::InvalidArgumentError("input: a top-k takes numbers, not BOOL");
  }
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        ResolveAxis("axis", spec.axis, values.rank()));
  if (spec.k < 0 || spec.k > values.shape[axis]) {
    return absl::InvalidArgumentError(
        absl::StrCat("k: ", spec.k, " must be from 0 to ", values.shape[axis],
                     ", the length of axis ", axis));
  }
  values.shape[axis] = spec.k;
  return InferredTypes{.outputs = {values, {DType::kInt64, values.shape}},
                       .work = SaturatingMul(inputs[0].elements(),
                                             std::bit_width<uint64_t>(spec.k))};
}

KernelPtr MakeKernel(const TopKSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const TensorType& input = inputs[0];
  const bool reversed = input.quantization && input.quantization->scale < 0;
  const top_k::Problem problem{
      input.dtype,
      reduce::ExtentAround(input.shape,
                           *ResolveAxis("axis", spec.axis, input.rank())),
      spec.k, spec.largest != reversed};
  return options.backend == Backend::kReference
             ? top_k::MakeReferenceKernel(problem)
             : top_k::MakeHeapKernel(problem, options.threads);
}

Attributes AttributesOf(const TopKSpec& spec) {
  const auto& [k, axis, largest] = spec;
  return Attributes().Int("k", k).Int("axis", axis).Flag("largest", largest);
}

}  // namespace tensord
