#include "server/frontends/grpc/wire/writer.h"

#include <utility>

#include "google/protobuf/message_lite.h"

namespace tensord::wire {
namespace {

void AppendVarint(uint64_t value, std::string& text) {
  for (; value >= 0x80; value >>= 7) {
    text.push_back(static_cast<char>(value | 0x80));
  }
  text.push_back(static_cast<char>(value));
}

// A slice that deletes `owner` when gRPC has finished with it.
template <typename Owner>
grpc::Slice Lend(void* data, size_t size, Owner* owner) {
  return {data, size, [](void* owner) { delete static_cast<Owner*>(owner); },
          owner};
}

}  // namespace

void AppendFieldStart(int number, size_t size, std::string& text) {
  AppendVarint(number << 3 | static_cast<int>(Type::kBytes), text);
  AppendVarint(size, text);
}

Writer::Writer(const google::protobuf::MessageLite& message)
    : text_(message.SerializeAsString()) {}

void Writer::Add(int number, std::string_view bytes) {
  AppendFieldStart(number, bytes.size(), text_);
  text_.append(bytes);
}

void Writer::Add(int number, HeldBuffer bytes) {
  // Copying this much is cheaper than sending one more slice.
  constexpr size_t kMostCopied = 2048;
  const size_t size = bytes.size();
  char* const data = reinterpret_cast<char*>(bytes.data.get());
  if (size <= kMostCopied) {
    Add(number, std::string_view(data, size));
    return Hold(std::move(bytes.reservation));
  }
  AppendFieldStart(number, size, text_);
  borrowed_bytes_ += size;
  borrowed_.push_back(
      {text_.size(), Lend(data, size, new HeldBuffer(std::move(bytes)))});
}

void Writer::Add(int number, Writer message) {
  AppendFieldStart(number, message.size(), text_);
  for (Borrowed& piece : message.borrowed_) {
    borrowed_.push_back(
        {text_.size() + piece.position, std::move(piece.bytes)});
  }
  borrowed_bytes_ += message.borrowed_bytes_;
  text_.append(message.text_);
  Hold(std::move(message.held_));
}

Slices Writer::Finish() && {
  auto* const owner = new std::pair(std::move(held_), std::move(text_));
  const grpc::Slice text =
      Lend(owner->second.data(), owner->second.size(), owner);
  Slices slices;
  slices.reserve(2 * borrowed_.size() + 1);
  size_t done = 0;
  for (Borrowed& piece : borrowed_) {
    slices.push_back(text.sub(done, piece.position));
    slices.push_back(std::move(piece.bytes));
    done = piece.position;
  }
  if (done < text.size()) slices.push_back(text.sub(done, text.size()));
  return slices;
}

}  // namespace tensord::wire
