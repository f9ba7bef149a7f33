#include "kernels/elementwise/broadcast.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "kernels/elementwise/loops.h"

namespace tensord::elementwise {
namespace {

// The length of `input` on an axis of an output of `rank`.
int64_t LengthOn(const TensorType& input, int axis, int rank) {
  const int own_axis = axis - (rank - input.rank());
  return own_axis < 0 ? 1 : input.shape[own_axis];
}

}  // namespace

absl::StatusOr<Dims> BroadcastShape(TensorTypes inputs) {
  int rank = 0;
  for (const TensorType& input : inputs) rank = std::max(rank, input.rank());
  Dims shape(rank, 1);
  for (int axis = 0; axis < rank; ++axis) {
    const TensorType* setter = nullptr;
    for (const TensorType& input : inputs) {
      const int64_t length = LengthOn(input, axis, rank);
      if (length == 1 || length == shape[axis]) continue;
      if (setter != nullptr) {
        return absl::InvalidArgumentError(
            absl::StrCat("inputs: shapes ", ToString(setter->shape), " and ",
                         ToString(input.shape), " do not broadcast"));
      }
      setter = &input;
      shape[axis] = length;
    }
  }
  return shape;
}

int64_t Broadcast::Stride(AxisSet axes, int axis) const {
  int64_t stride = 1;
  while (++axis < rank()) {
    if (Has(axes, axis)) stride *= shape[axis];
  }
  return stride;
}

Broadcast Normalize(TensorTypes inputs) {
  const Dims shape = *BroadcastShape(inputs);
  const int rank = static_cast<int>(shape.size());
  Broadcast result;
  result.inputs.resize(inputs.size());
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    const auto has_axis = [&](int i) {
      return LengthOn(inputs[i], axis, rank) != 1;
    };
    bool merges = !result.shape.empty();
    for (int i = 0; merges && i < inputs.size(); ++i) {
      merges = has_axis(i) == Has(result.inputs[i], result.rank() - 1);
    }
    if (!merges) result.shape.push_back(1);
    result.shape.back() *= shape[axis];
    for (int i = 0; i < inputs.size(); ++i) {
      if (has_axis(i)) result.inputs[i] |= 1 << (result.rank() - 1);
    }
  }
  if (result.shape.empty()) result.shape.push_back(1);
  return result;
}

Tiling ChooseTiling(DimsView shape, int64_t elements) {
  int axis = static_cast<int>(shape.size()) - 1;
  int64_t row = 1;
  while (axis > 0 && row * shape[axis] <= elements) row *= shape[axis--];
  int64_t rows = elements / row;
  // Tiles of whole blocks waste no work and keep the buffers' alignment.
  const int64_t period = kBlock / std::gcd(row, kBlock);
  if (rows >= period) rows -= rows % period;
  return {axis, std::min(rows, shape[axis])};
}

}  // namespace tensord::elementwise
