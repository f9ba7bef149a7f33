#include "kernels/core/shape.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {

int64_t Product(DimsView lengths) {
  int64_t product = 1;
  for (const int64_t length : lengths) product = SaturatingMul(product, length);
  return product;
}

Dims DenseStrides(DimsView shape) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

absl::StatusOr<int> ResolveAxis(std::string_view field, int64_t axis,
                                int rank) {
  if (axis < -rank || axis >= rank) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, ": ", axis, " is out of range for rank ", rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string ToString(DimsView dims) {
  constexpr size_t kShown = 2 * kMaxRank;
  return absl::StrCat("[", absl::StrJoin(dims.subspan(0, kShown), ", "),
                      dims.size() > kShown ? ", ...]" : "]");
}

}  // namespace tensord
