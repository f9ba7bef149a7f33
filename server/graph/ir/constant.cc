#include "server/graph/ir/constant.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensord {

Constant::Constant(TensorType type, absl::FunctionRef<void(std::byte*)> fill)
    : type_(std::move(type)) {
  std::shared_ptr<std::byte[]> data(new std::byte[type_.bytes()]);
  fill(data.get());
  data_ = std::move(data);
}

Constant::Constant(TensorType type, std::shared_ptr<const std::byte[]> data)
    : type_(std::move(type)), data_(std::move(data)) {}

Constant Constant::Of(DimsView values) {
  return Constant({DType::kInt64, {std::ssize(values)}}, [&](std::byte* out) {
    std::ranges::copy(values, reinterpret_cast<int64_t*>(out));
  });
}

absl::StatusOr<Constant> Constant::Of(Scalar value, DType dtype) {
  absl::Status stored;
  Constant constant({dtype, {}}, [&](std::byte* out) {
    stored = StoreScalar(value, dtype, out);
  });
  ABSL_RETURN_IF_ERROR(stored);
  return constant;
}

Constant Constant::As(TensorType type) const {
  Constant constant = *this;
  constant.type_ = std::move(type);
  return constant;
}

Constant Constant::AsWeight() const {
  Constant constant = *this;
  constant.is_weight_ = true;
  return constant;
}

}  // namespace tensord
