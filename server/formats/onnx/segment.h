// Lowers as much of a Program as can be known before it runs.
//
// A node whose lowering needs elements that are still to be computed is put
// off, with all that depends on it. Every other node is lowered, so operators
// that wait side by side share one cut. For a detector:
//
//   segment 1   network, boxes, scores, mask = scores > 0.5, the mask's count
//   carried     boxes, scores, mask; the count, as a shape input
//   segment 2   NonZero, gathers, NonMaxSuppression into a padded result
//   carried     the gathered boxes, the padded result; its count
//   segment 3   the padded result's first rows, gathers
//
// What depends on no input is not carried. Each segment that needs it lowers it
// again, and so finds it among the model's weights.

#ifndef TENSORD_SERVER_FORMATS_ONNX_SEGMENT_H_
#define TENSORD_SERVER_FORMATS_ONNX_SEGMENT_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/formats/common/model.h"
#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

// See Model::BuildSegment(). A carried tensor's id is its TensorId.
absl::StatusOr<Segment> LowerSegment(
    const Program& program, const Cut& after,
    absl::Span<const std::optional<Value>> inputs, absl::Span<const int> wanted,
    GraphBuilder& builder);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_SEGMENT_H_
