// The vector loops. Rows are numbered through the whole batch, and each loop
// writes its `count` rows one after the other at `out`, and nothing else.

#ifndef TENSORD_KERNELS_RESIZE_LOOPS_H_
#define TENSORD_KERNELS_RESIZE_LOOPS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/resize/layout.h"
#include "kernels/resize/windows.h"

namespace tensord::resize {

// Some rows of the output, and the input that they come from.
struct RowRange {
  const RowFilter& filter;
  int64_t first;
  int64_t count;
  const std::byte* in;  // Where the part that matters starts in the first row.
  int64_t in_row_bytes;
};

// Walks along a range of rows.
class RowCursor {
 public:
  explicit RowCursor(const RowRange& range)
      : taps_(range.filter.taps.data()),
        starts_(range.filter.starts.data()),
        rows_(range.filter.out),
        row_bytes_(range.in_row_bytes),
        image_bytes_(range.filter.in * row_bytes_),
        image_(range.in + range.first / rows_ * image_bytes_),
        y_(range.first % rows_) {}

  const RowFilter::Tap* begin() const { return taps_ + starts_[y_]; }
  const RowFilter::Tap* end() const { return taps_ + starts_[y_ + 1]; }

  template <typename T = std::byte>
  const T* Source(const RowFilter::Tap& tap) const {
    return reinterpret_cast<const T*>(image_ + tap.row * row_bytes_);
  }

  void Next() {
    if (++y_ < rows_) return;
    y_ = 0;
    image_ += image_bytes_;
  }

 private:
  const RowFilter::Tap* taps_;
  const int32_t* starts_;
  int64_t rows_;
  int64_t row_bytes_;
  int64_t image_bytes_;
  const std::byte* image_;
  int64_t y_;
};

// The column loops share each window's shuffle and weights among this many.
inline constexpr int kRowsAtOnce = 4;

// Copies cells of elements of one width. Each row has one tap.
struct PickLoop {
  int lanes;
  int element_lanes;
  void (*run)(const RowRange& rows, const Windows& columns, std::byte* out);
};
PickLoop ChoosePickLoop(int width);

struct BlendLoops {
  int lanes;

  // Filters `length` elements of each row.
  void (*rows)(const RowRange& rows, int64_t length, float* out);

  // Reads, and ignores, up to `taps` pixels and a vector beyond the last row.
  void (*columns)(const float* in, int64_t count, const Windows& columns,
                  float* out);

  // Rounds `count` elements to the type of the input.
  void (*narrow)(const float* in, int64_t count, std::byte* out);
};

// For the types that simd::WidenToFloat() takes.
BlendLoops ChooseBlendLoops(DType dtype);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_LOOPS_H_
