// Tensors whose elements are known before any request arrives.

#ifndef TENSORD_SERVER_GRAPH_IR_CONSTANT_H_
#define TENSORD_SERVER_GRAPH_IR_CONSTANT_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/core/scalar.h"
#include "kernels/core/tensor_type.h"

namespace tensord {

// Immutable. Copies share the elements.
class Constant {
 public:
  // `fill` writes the elements. `type` must be valid and of a bounded size.
  Constant(TensorType type, absl::FunctionRef<void(std::byte*)> fill);

  // Shares elements that never change, and are aligned to their width.
  Constant(TensorType type, std::shared_ptr<const std::byte[]> data);

  // An INT64 vector.
  static Constant Of(DimsView values);

  // A tensor of rank 0. Fails unless `value` fits `dtype`.
  static absl::StatusOr<Constant> Of(Scalar value, DType dtype);

  const TensorType& type() const { return type_; }
  const std::byte* data() const { return data_.get(); }

  // The element at a row-major offset.
  Scalar operator[](int64_t index) const {
    return LoadScalar(type_.dtype, data() + index * Width(type_.dtype));
  }

  // The same elements as another type of equal size.
  Constant As(TensorType type) const;

  // A weight's elements belong to a model version, and outlast any one graph.
  // So they count against no plan, and their address says which they are.
  Constant AsWeight() const;
  bool is_weight() const { return is_weight_; }

 private:
  TensorType type_;
  std::shared_ptr<const std::byte[]> data_;
  bool is_weight_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_CONSTANT_H_
