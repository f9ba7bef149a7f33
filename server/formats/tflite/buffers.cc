#include "server/formats/tflite/buffers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/status.h"

namespace tensord::formats::tflite_format {
namespace {

// The pages at a buffer's two ends stay, so a smaller one would free little.
constexpr size_t kSmallestMoved = 16 << 10;

// In pieces, so that even the largest is never held twice.
void MovePages(char* from, size_t size, std::byte* to) {
  constexpr size_t kPiece = 4 << 20;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  size_t freed = -reinterpret_cast<uintptr_t>(from) % page;
  for (size_t begin = 0; begin < size; begin += kPiece) {
    const size_t end = std::min(begin + kPiece, size);
    std::memcpy(to + begin, from + begin, end - begin);
    if (end < freed + page) continue;
    const size_t length = (end - freed) / page * page;
    madvise(from + freed, length, MADV_DONTNEED);
    freed += length;
  }
}

}  // namespace

absl::StatusOr<std::string_view> FindBuffer(const file::Buffer& buffer,
                                            std::string_view bytes) {
  // Large models keep their buffers after the FlatBuffer. 1 is a placeholder.
  if (buffer.offset() > 1) {
    if (buffer.offset() > bytes.size() ||
        buffer.size() > bytes.size() - buffer.offset()) {
      return Invalid("its ", buffer.size(), " bytes at offset ",
                     buffer.offset(), " end past the file's ", bytes.size());
    }
    return bytes.substr(buffer.offset(), buffer.size());
  }
  if (buffer.data() == nullptr) return std::string_view();
  return std::string_view(reinterpret_cast<const char*>(buffer.data()->data()),
                          buffer.data()->size());
}

BufferConstants MoveOutLargeBuffers(const file::Model& model,
                                    std::string& bytes) {
  if (model.buffers() == nullptr) return {};
  std::vector<std::pair<size_t, size_t>> ranges;
  for (const file::Buffer* buffer : *model.buffers()) {
    const std::string_view data = FindBuffer(*buffer, bytes).value_or("");
    if (data.empty()) continue;
    const size_t begin = data.data() - bytes.data();
    ranges.emplace_back(begin, begin + data.size());
  }
  std::ranges::sort(ranges);
  ranges.erase(std::unique(ranges.begin(), ranges.end()), ranges.end());
  const auto overlap = [](auto a, auto b) { return a.second > b.first; };
  if (std::ranges::adjacent_find(ranges, overlap) != ranges.end()) return {};

  BufferConstants moved;
  for (const auto& [begin, end] : ranges) {
    char* const data = &bytes[begin];
    const size_t size = end - begin;
    if (size < kSmallestMoved) continue;
    moved.emplace(
        std::pair(data, size),
        Constant({DType::kUint8, {static_cast<int64_t>(size)}},
                 [&](std::byte* out) { MovePages(data, size, out); }));
  }
  return moved;
}

}  // namespace tensord::formats::tflite_format
