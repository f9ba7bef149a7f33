// What the implementations of non-maximum suppression share.

#ifndef TENSORD_KERNELS_NMS_PROBLEM_H_
#define TENSORD_KERNELS_NMS_PROBLEM_H_

#include <cmath>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "kernels/core/kernel.h"

namespace tensord::nms {

enum Input { kBoxes, kScores, kLimit, kIouThreshold, kScoreThreshold };

struct Problem {
  int64_t images;
  int64_t classes;
  int64_t boxes;
  int64_t capacity;
  bool centered;

  // Of the result.
  int64_t rows() const { return images * classes * capacity; }
};

// The inputs of one element. They are read once, since in shared memory they
// may change.
struct Settings {
  Settings(const Problem& problem, const KernelArgs& args);

  bool Admits(float score) const {
    return score_threshold ? score > *score_threshold : !std::isnan(score);
  }

  int64_t limit;  // From 0 to the capacity.
  float iou_threshold;
  std::optional<float> score_threshold;
};

// For Kernel::Check().
absl::Status CheckSettings(const KernelArgs& args);

struct Rectangle {
  // From a box's four numbers.
  static Rectangle Of(const float* box, bool centered);

  float left, top, right, bottom;
  float area;
};

// Whether the intersection over union is above `threshold`. It has no branch,
// so that a loop over it becomes vector code.
inline bool Overlap(const Rectangle& a, const Rectangle& b, float threshold) {
  const auto shared = [](float a_low, float a_high, float b_low, float b_high) {
    return (a_high < b_high ? a_high : b_high) -
           (a_low > b_low ? a_low : b_low);
  };
  const float width = shared(a.left, a.right, b.left, b.right);
  const float height = shared(a.top, a.bottom, b.top, b.bottom);
  const float both = width * height;
  const float ratio = both / (a.area + b.area - both);
  return (width > 0) & (height > 0) & (ratio > threshold);
}

KernelPtr MakeReferenceKernel(const Problem& problem);

// The result must have rows.
KernelPtr MakeHeapKernel(const Problem& problem, int threads);

}  // namespace tensord::nms

#endif  // TENSORD_KERNELS_NMS_PROBLEM_H_
