#include "kernels/nms/nms.h"

#include <bit>
#include <limits>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/nms/problem.h"

namespace tensord {
namespace {

absl::Status CheckBoxesAndScores(const TensorType& boxes,
                                 const TensorType& scores) {
  if (boxes.dtype != DType::kFloat32 || boxes.rank() != 3 ||
      boxes.shape[2] != 4) {
    return Invalid("boxes: ", ToString(boxes),
                   " is not FLOAT32[images, boxes, 4]");
  }
  if (scores.dtype != DType::kFloat32 || scores.rank() != 3 ||
      scores.shape[0] != boxes.shape[0] || scores.shape[2] != boxes.shape[1]) {
    return Invalid("scores: ", ToString(scores), " is not FLOAT32[",
                   boxes.shape[0], ", classes, ", boxes.shape[1], "]");
  }
  return CheckLimit("boxes", boxes.shape[1],
                    std::numeric_limits<int32_t>::max());
}

absl::Status CheckSingles(TensorTypes inputs) {
  constexpr std::string_view kFields[] = {"max_output_boxes_per_class",
                                          "iou_threshold", "score_threshold"};
  for (size_t i = nms::kLimit; i < inputs.size(); ++i) {
    const DType dtype = i == nms::kLimit ? DType::kInt64 : DType::kFloat32;
    if (inputs[i].dtype == dtype && inputs[i].elements() == 1) continue;
    return Invalid(kFields[i - nms::kLimit], ": ", ToString(inputs[i]),
                   " is not one ", dtype);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const NmsSpec& spec,
                                         TensorTypes inputs) {
  if (inputs.size() != 4 && inputs.size() != 5) {
    return Invalid("inputs: there are ", inputs.size(), ", not 4 or 5");
  }
  const TensorType& scores = inputs[nms::kScores];
  ABSL_RETURN_IF_ERROR(CheckBoxesAndScores(inputs[nms::kBoxes], scores));
  ABSL_RETURN_IF_ERROR(CheckSingles(inputs));
  const int64_t boxes = scores.shape[2];
  if (spec.capacity < 0 || spec.capacity > boxes) {
    return Invalid("capacity: ", spec.capacity, " must be from 0 to ", boxes,
                   ", the number of boxes");
  }
  const int64_t rows =
      Product({scores.shape[0], scores.shape[1], spec.capacity});
  // A box is taken from a heap, and at worst meets half of the capacity on
  // average, four at a time.
  const int64_t box_work = std::bit_width<uint64_t>(boxes) + spec.capacity / 8;
  return InferredTypes{
      .outputs = {{DType::kInt64, {}}, {DType::kInt64, {rows, 3}}},
      .work = SaturatingMul(scores.elements(), box_work)};
}

KernelPtr MakeKernel(const NmsSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const Dims& shape = inputs[nms::kScores].shape;
  const nms::Problem problem{.images = shape[0],
                             .classes = shape[1],
                             .boxes = shape[2],
                             .capacity = spec.capacity,
                             .centered = spec.centered};
  return options.backend == Backend::kReference || problem.rows() == 0
             ? nms::MakeReferenceKernel(problem)
             : nms::MakeHeapKernel(problem, options.threads);
}

Attributes AttributesOf(const NmsSpec& spec) {
  const auto& [capacity, centered] = spec;
  return Attributes().Int("capacity", capacity).Flag("centered", centered);
}

}  // namespace tensord
