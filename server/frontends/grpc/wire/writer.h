// Writes a Protobuf message that borrows its tensors' elements.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_WIRE_WRITER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_WIRE_WRITER_H_

#include <grpcpp/support/slice.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "server/frontends/grpc/wire/reader.h"
#include "server/runtime/memory/held_buffer.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace tensord::wire {

// Of one reply. No client can receive 2 GiB, and errors, ids and descriptions
// need their room too.
inline constexpr int64_t kMaxElementBytes =
    (int64_t{1} << 31) - 1 - 4 * int64_t{kMaxHeaderBytes};

// What it is given stays reserved until gRPC lets go of the message.
class Writer {
 public:
  Writer() = default;

  // Starts with the fields that are set in `message`. Do not add to a nested
  // message among them: not every client merges one that occurs twice.
  explicit Writer(const google::protobuf::MessageLite& message);

  // Each adds a field of bytes, or a nested message.
  void Add(int number, std::string_view bytes);
  void Add(int number, HeldBuffer bytes);
  void Add(int number, Writer message);

  void Hold(Reservation reservation) { held_.Absorb(std::move(reservation)); }

  size_t size() const { return text_.size() + borrowed_bytes_; }

  // What it has copied beyond the reservations that it holds.
  int64_t unreserved_bytes() const { return std::ssize(text_) - held_.bytes(); }

  Slices Finish() &&;

 private:
  struct Borrowed {
    size_t position;  // In text_.
    grpc::Slice bytes;
  };

  std::string text_;
  Reservation held_;
  absl::InlinedVector<Borrowed, 1> borrowed_;
  size_t borrowed_bytes_ = 0;
};

// Appends the tag and the length of a field of bytes.
void AppendFieldStart(int number, size_t size, std::string& text);

}  // namespace tensord::wire

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_WIRE_WRITER_H_
