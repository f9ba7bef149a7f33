// A tensor's elements as they lie in a received message.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_WIRE_ELEMENTS_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_WIRE_ELEMENTS_H_

#include <cstddef>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/core/tensor_type.h"
#include "server/frontends/grpc/wire/reader.h"

namespace tensord::wire {

// Errors are to follow the name of the field: "holds 3 bytes, but ...".
class Elements {
 public:
  // Raw bytes, or the type of a repeated field.
  enum class Encoding { kRaw, kDouble, kFloat, kSigned, kUnsigned };

  Elements() = default;
  explicit Elements(Encoding encoding) : encoding_(encoding) {}

  static Elements Raw(View bytes);

  // Adds one occurrence of the repeated field, packed or not.
  absl::Status Append(const Field& field, HeaderAllowance& allowance);

  bool empty() const { return bytes_ == 0; }
  int64_t bytes() const { return bytes_; }

  // Checks the count as far as that takes no reading.
  absl::Status CheckCount(const TensorType& type) const;

  // Writes type.bytes() to `out`. Fails if the count is wrong or a number does
  // not fit.
  absl::Status Read(const TensorType& type, std::byte* out) const;

 private:
  Encoding encoding_ = Encoding::kRaw;
  absl::InlinedVector<View, 1> chunks_;
  int64_t bytes_ = 0;
};

}  // namespace tensord::wire

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_WIRE_ELEMENTS_H_
