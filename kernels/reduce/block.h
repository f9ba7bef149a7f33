// The pieces in which tensors reach the vector loops.

#ifndef TENSORD_KERNELS_REDUCE_BLOCK_H_
#define TENSORD_KERNELS_REDUCE_BLOCK_H_

#include <cstddef>
#include <cstdint>

namespace tensord::reduce {

// A dense tensor of shape [outer, length, inner], to be combined along
// `length`.
struct Extent {
  int64_t outer;
  int64_t length;
  int64_t inner;

  // The offset of the first element that goes into result `set`.
  int64_t StartOf(int64_t set) const {
    return set / inner * length * inner + set % inner;
  }

  bool operator==(const Extent&) const = default;
};

// A part of an Extent. Element (o, i, w) is at o * outer_stride + i * stride +
// w, and belongs to result o * width + w. No length is 0.
struct Block {
  int64_t outer;
  int64_t length;
  int64_t width;
  int64_t outer_stride;
  int64_t stride;

  static Block Dense(int64_t outer, int64_t length, int64_t width) {
    return {outer, length, width, length * width, width};
  }
  Block Packed() const { return Dense(outer, length, width); }

  int64_t elements() const { return outer * length * width; }
  int64_t results() const { return outer * width; }

  // The distance from the first element to just past the last.
  int64_t span() const {
    return (outer - 1) * outer_stride + (length - 1) * stride + width;
  }

  // Whether the elements of each result are adjacent.
  bool is_rows() const { return stride == 1; }

  // Calls `visit(offset, packed_offset, count)` for each run of adjacent
  // elements.
  template <typename Visitor>
  void ForEachRun(Visitor visit) const {
    if (span() == elements()) return visit(0, 0, elements());
    const int64_t rows = stride == width ? length : 1;
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t i = 0; i < length; i += rows) {
        visit(o * outer_stride + i * stride, (o * length + i) * width,
              rows * width);
      }
    }
  }
};

// A stack buffer with room past its end, so that loops need not cut their last
// vector short.
template <int64_t kBytes>
struct alignas(64) Buffer {
  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(bytes);
  }

  std::byte bytes[kBytes + 64];
};

// The results of one block. A few of these fit the first-level cache.
inline constexpr int64_t kResultBytes = 8 << 10;
using Results = Buffer<kResultBytes>;

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_BLOCK_H_
