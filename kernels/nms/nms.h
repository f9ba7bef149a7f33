// Non-maximum suppression: of boxes that overlap, keeps the best.

#ifndef TENSORD_KERNELS_NMS_NMS_H_
#define TENSORD_KERNELS_NMS_NMS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// For each image and class, goes through the boxes from the highest score down,
// and keeps each whose intersection over union with every box kept so far is at
// most the threshold. Of equal scores the earlier goes first. A box whose score
// is NaN, or not above a given threshold, is never kept.
struct NmsSpec {
  static constexpr std::string_view kName = "non_max_suppression";

  // The most that are kept for one image and class, whatever the inputs ask.
  int64_t capacity = 0;

  // Whether a box is (x, y, width, height) with (x, y) its centre, rather than
  // two opposite corners.
  bool centered = false;
};

// See kernels/core/kernel.h. The inputs are:
//
//   boxes            FLOAT32[images, boxes, 4]
//   scores           FLOAT32[images, classes, boxes]
//   limit            one INT64: the most to keep for one image and class
//   iou_threshold    one FLOAT32, from 0 to 1
//   score_threshold  one FLOAT32; it may be left out
//
// Gives the count of boxes kept, as INT64[], and a row (image, class, box) for
// each, as INT64[images * classes * capacity, 3]. Rows are in the order of the
// image, the class and the choosing. Those past the count are zero.
absl::StatusOr<InferredTypes> InferTypes(const NmsSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const NmsSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const NmsSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_NMS_NMS_H_
