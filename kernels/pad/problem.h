// A pad whose spec has been checked against its input.

#ifndef TENSORD_KERNELS_PAD_PROBLEM_H_
#define TENSORD_KERNELS_PAD_PROBLEM_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/tensor_type.h"
#include "kernels/pad/pad.h"

namespace tensord::pad {

struct Problem {
  PadMode mode;
  int width;

  // One entry for each axis. The amounts may be any int64_t: a huge one is fine
  // if the other side crops as much.
  Dims input;
  Dims begin;
  Dims end;
  Dims output;

  std::array<std::byte, 8> fill = {};  // One element.
};

absl::StatusOr<Problem> Resolve(const PadSpec& spec, const TensorType& input);

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_PROBLEM_H_
