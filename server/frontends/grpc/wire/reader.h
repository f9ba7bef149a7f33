// Reads a Protobuf message where gRPC received it.
//
// A generated parser would copy each tensor's elements into a string. This one
// only finds the fields: codecs keep views of the elements, and pass the small
// remainder to the generated parser.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_WIRE_READER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_WIRE_READER_H_

#include <grpcpp/support/slice.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tensord::wire {

// A received message, in pieces of any size and alignment.
using Slices = std::vector<grpc::Slice>;

// A run of bytes in some Slices, which must outlive it.
class View {
 public:
  View() = default;
  explicit View(const Slices& slices);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Removes the first `count` bytes, at most size(), and returns them.
  View Take(size_t count);

  // Removes a varint. Nothing if it is cut short or too long.
  std::optional<uint64_t> TakeVarint();

  void CopyTo(void* out) const;
  void AppendTo(std::string& text) const;

 private:
  const grpc::Slice* slice_ = nullptr;
  size_t offset_ = 0;  // May be at the end of *slice_.
  size_t size_ = 0;
};

enum class Type { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  int number;
  Type type;
  View whole;    // With its tag.
  View payload;  // Without its tag or length.

  bool IsBytes(int wanted) const {
    return number == wanted && type == Type::kBytes;
  }
};

// Calls `visit` for each field in turn, and stops at the first error.
absl::Status ForEachField(View message,
                          absl::FunctionRef<absl::Status(const Field&)> visit);

// The error for bytes that are no Protobuf message.
absl::Status Malformed();

// The most that a request may hold besides elements. Parsed, such bytes take up
// to a hundred times their size.
inline constexpr size_t kMaxHeaderBytes = 1 << 20;

// Counts one request's bytes against kMaxHeaderBytes.
class HeaderAllowance {
 public:
  absl::Status Spend(size_t bytes);

  // For a field whose payload is elements. It bounds the number of such fields.
  absl::Status SpendOnTag(const Field& field) {
    return Spend(field.whole.size() - field.payload.size());
  }

  // Appends `bytes` to `text`, if they are within the allowance.
  absl::Status Keep(View bytes, std::string& text);

  size_t spent() const { return spent_; }

 private:
  size_t spent_ = 0;
};

}  // namespace tensord::wire

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_WIRE_READER_H_
