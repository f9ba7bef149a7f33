// Any resize as a batch of images, whose rows and columns are filtered in turn.
//
// The last axis that changes gives the columns, and the axes after it make up a
// pixel. The changing axes before it merge into one axis of rows. If pixels are
// long enough to fill vectors they serve as the rows, each of one column.

#ifndef TENSORD_KERNELS_RESIZE_LAYOUT_H_
#define TENSORD_KERNELS_RESIZE_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "kernels/resize/axis.h"

namespace tensord::resize {

// For each of a kernel's two tables.
inline constexpr int64_t kMaxTableBytes = 64 << 20;

struct AxisRoles {
  int64_t batch = 1;
  absl::Span<const SamplingAxis> rows;
  const SamplingAxis* columns = nullptr;  // Null if a row is just a pixel.
  int64_t pixel = 1;
};

// The result points into `axes`.
AxisRoles AssignRoles(absl::Span<const SamplingAxis> axes);

// Each row of an output image is a weighted sum of rows of the input image.
struct RowFilter {
  struct Tap {
    int32_t row;
    float weight;
  };

  int64_t in = 1;
  int64_t out = 1;
  int64_t max_taps = 1;

  // Row y has the taps from starts[y] to before starts[y + 1].
  std::vector<int32_t> starts = {0, 1};
  std::vector<Tap> taps = {{0, 1}};

  int64_t bytes() const {
    return starts.size() * sizeof(int32_t) + taps.size() * sizeof(Tap);
  }
};

struct Layout {
  int64_t batch = 1;
  RowFilter rows;

  // One for each column of the output. Empty if a row is just a pixel.
  std::vector<Footprint> columns;
  int64_t column_taps = 1;  // The most of any.

  // In elements.
  int64_t pixel = 1;
  int64_t in_row;
  int64_t out_row;

  // Whether each element is a copy of one cell.
  bool Picks() const { return rows.max_taps == 1 && column_taps == 1; }
};

// Gives nothing if a table or an index in it would be too large.
std::optional<Layout> MakeLayout(const AxisRoles& roles);

// At least the memory that it takes to make the layout, and a kernel of its
// rows.
int64_t MaxLayoutBytes(const AxisRoles& roles);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_LAYOUT_H_
