#include "kernels/nms/problem.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace tensord::nms {

Settings::Settings(const Problem& problem, const KernelArgs& args)
    : limit(*args.input<int64_t>(kLimit)),
      iou_threshold(*args.input<float>(kIouThreshold)) {
  limit = std::clamp<int64_t>(limit, 0, problem.capacity);
  if (args.inputs.size() > kScoreThreshold) {
    score_threshold = *args.input<float>(kScoreThreshold);
  }
}

absl::Status CheckSettings(const KernelArgs& args) {
  const float threshold = *args.input<float>(kIouThreshold);
  if (threshold >= 0 && threshold <= 1) return absl::OkStatus();
  return Invalid("iou_threshold: ", threshold, " must be from 0 to 1");
}

Rectangle Rectangle::Of(const float* box, bool centered) {
  float left = box[0], top = box[1], right = box[2], bottom = box[3];
  if (centered) {
    left = box[0] - box[2] / 2;
    top = box[1] - box[3] / 2;
    right = box[0] + box[2] / 2;
    bottom = box[1] + box[3] / 2;
  } else {
    if (left > right) std::swap(left, right);
    if (top > bottom) std::swap(top, bottom);
  }
  return {left, top, right, bottom, (right - left) * (bottom - top)};
}

}  // namespace tensord::nms
