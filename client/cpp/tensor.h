// The tensors that a client sends and receives.

#ifndef TENSORD_CLIENT_CPP_TENSOR_H_
#define TENSORD_CLIENT_CPP_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/dtype.h"

namespace tensord::client {

// NumPy's limit. A server's may be lower.
inline constexpr int kMaxRank = 64;

// Protobuf's limit on a message, and so on a tensor or the file that holds one.
inline constexpr int64_t kMaxBytes = INT32_MAX;

using Shape = std::vector<int64_t>;

// real = scale * (stored - zero_point).
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

// Everything about a tensor but its elements.
struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::optional<Quantization> quantization;

  bool operator==(const TensorType&) const = default;
};

// "float32[2, 3]", followed by any quantization.
std::string ToString(const TensorType& type);

// The size of the elements. Fails if the rank is above kMaxRank, a length is
// negative, or the lengths other than 0 multiply to more than 2^56.
absl::StatusOr<int64_t> ByteSize(const TensorType& type);

// Dense, row-major elements that never change. Copies share them, so a Tensor
// is cheap to pass by value and safe to read from many threads.
class Tensor {
 public:
  // An empty float32 vector.
  Tensor() = default;

  // Each factory fails unless the elements fill the shape exactly. Move a
  // vector or string in, and its elements are never copied on their way out.
  template <typename T>
  static absl::StatusOr<Tensor> FromVector(Shape shape, std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    const std::string_view bytes(reinterpret_cast<const char*>(owner->data()),
                                 owner->size() * sizeof(T));
    return Share({kDTypeOf<T>, std::move(shape)}, bytes, std::move(owner));
  }

  static absl::StatusOr<Tensor> FromBytes(TensorType type, std::string bytes);

  // A vector of kBytes, such as texts or image files. Its bytes() are as the
  // inference protocol has them: each string after its length in four bytes.
  static absl::StatusOr<Tensor> FromStrings(
      absl::Span<const std::string_view> strings);

  // Uses memory that `owner` keeps alive and unchanged. gRPC may hold `owner`
  // for a while after a call has returned. Copies only misaligned elements.
  static absl::StatusOr<Tensor> Share(TensorType type, std::string_view bytes,
                                      std::shared_ptr<const void> owner);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t size() const;

  void set_quantization(std::optional<Quantization> quantization) {
    type_.quantization = quantization;
  }

  // These are valid while this tensor or a copy of it lives.
  std::string_view bytes() const { return bytes_; }

  template <typename T>
  absl::StatusOr<absl::Span<const T>> elements() const {
    if (dtype() != kDTypeOf<T>) return WrongType(kDTypeOf<T>);
    return absl::Span<const T>(reinterpret_cast<const T*>(bytes_.data()),
                               size());
  }

  absl::StatusOr<std::vector<std::string_view>> strings() const;

 private:
  absl::Status WrongType(DType wanted) const;

  TensorType type_ = {DType::kFloat32, {0}};
  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_TENSOR_H_
