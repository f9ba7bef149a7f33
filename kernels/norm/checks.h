// What both normalisations ask of their inputs.

#ifndef TENSORD_KERNELS_NORM_CHECKS_H_
#define TENSORD_KERNELS_NORM_CHECKS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "base/status.h"
#include "kernels/core/tensor_type.h"

namespace tensord::norm {

inline constexpr std::string_view kInputNames[] = {"input", "scale", "bias"};

// Checks for `least` to three inputs, all FLOAT32 or all FLOAT64.
inline absl::Status CheckInputs(TensorTypes inputs, size_t least) {
  if (inputs.size() < least || inputs.size() > 3) {
    return Invalid("inputs: there are ", inputs.size(), ", not ", least,
                   " to 3");
  }
  const DType dtype = inputs[0].dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) {
    return Invalid("input: a normalisation takes FLOAT32 or FLOAT64, not ",
                   dtype);
  }
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i].dtype == dtype) continue;
    return Invalid(kInputNames[i], ": ", inputs[i].dtype,
                   " is not the input's type, ", dtype);
  }
  return absl::OkStatus();
}

}  // namespace tensord::norm

#endif  // TENSORD_KERNELS_NORM_CHECKS_H_
