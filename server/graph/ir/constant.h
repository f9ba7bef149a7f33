// Tensors whose elements are known before any request arrives.

#ifndef TENSORD_SERVER_GRAPH_IR_CONSTANT_H_
#define TENSORD_SERVER_GRAPH_IR_CONSTANT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/core/scalar.h"
#include "kernels/core/tensor_type.h"

namespace tensord {

// Immutable and thread-safe. Copies share the elements.
//
// A weight that has been packed is seldom read again, so its memory can be
// released. No reader can tell: the first of them has the elements rebuilt.
class Constant {
 public:
  // `fill` writes the elements, which are aligned to 64 bytes. `type` must be
  // valid and of a bounded size.
  Constant(TensorType type, absl::FunctionRef<void(std::byte*)> fill);

  // Shares elements that never change, and are aligned to their width.
  Constant(TensorType type, std::shared_ptr<const std::byte[]> data);

  // An INT64 vector.
  static Constant Of(DimsView values);

  // A tensor of rank 0. Fails unless `value` fits `dtype`.
  static absl::StatusOr<Constant> Of(Scalar value, DType dtype);

  const TensorType& type() const { return type_; }

  // Pins the elements, so they stay where they are for as long as a copy lives.
  const std::byte* data() const;

  // The element at a row-major offset.
  Scalar operator[](int64_t index) const {
    return LoadScalar(type_.dtype, data() + index * Width(type_.dtype));
  }

  // The same elements as another type of equal size.
  Constant As(TensorType type) const;

  // A weight's elements belong to a model version, and outlast any one graph.
  // So they count against no plan, and id() says which they are.
  Constant AsWeight() const;
  bool is_weight() const { return is_weight_; }

  // The same for all that share these elements, and for no other that lives.
  const void* id() const { return storage_.get(); }

  // Keeps the elements in memory from now on, rebuilding them if need be.
  void Pin() const;

  // A constant with the same elements and an id of its own. Reading it does not
  // pin this one.
  Constant Borrow() const;

  // Gives up the elements' memory, and returns true, unless they are pinned or
  // released already. `rebuild` must give the same bytes without reading this.
  bool Release(std::function<Constant()> rebuild) const;
  bool is_released() const;

 private:
  class Storage;

  TensorType type_;
  std::shared_ptr<Storage> storage_;
  bool is_weight_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_CONSTANT_H_
