// A value at run time.

#ifndef TENSORD_SERVER_RUNTIME_TENSOR_H_
#define TENSORD_SERVER_RUNTIME_TENSOR_H_

#include <cstddef>
#include <utility>

#include "kernels/core/tensor_type.h"
#include "server/runtime/memory/held_buffer.h"

namespace tensord {

// A type and its elements, which it owns or borrows. Move-only.
class Tensor {
 public:
  Tensor(TensorType type, HeldBuffer elements)
      : type_(std::move(type)),
        owned_(std::move(elements)),
        data_(owned_.data.get()) {}

  // `elements` must outlive it.
  Tensor(TensorType type, std::byte* elements)
      : type_(std::move(type)), data_(elements) {}

  const TensorType& type() const { return type_; }
  std::byte* data() const { return data_; }
  bool is_borrowed() const { return owned_.data == nullptr; }

  // Gives up the elements and their share of the budget: nothing, if borrowed.
  HeldBuffer Release() && { return std::move(owned_); }

 private:
  TensorType type_;
  HeldBuffer owned_;
  std::byte* data_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_TENSOR_H_
