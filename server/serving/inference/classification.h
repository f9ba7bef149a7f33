// Triton's classification extension: scores in, the top classes out.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_CLASSIFICATION_H_
#define TENSORD_SERVER_SERVING_INFERENCE_CLASSIFICATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/runtime/executor.h"
#include "server/runtime/tensor.h"
#include "server/serving/inference/request.h"
#include "server/serving/repository/served_signature.h"

namespace tensord {

inline constexpr int64_t kMaxClassifications = 1 << 20;  // In one output.

// Strings of "SCORE:INDEX", and ":LABEL" if `port` has one, the highest first.
// There is a row for each entry of the first axis if that is a batch: if the
// model has a max_batch_size, or leaves the axis open and has others. Otherwise
// all of `scores` is one list.
absl::StatusOr<InferResponse::Output> Classify(const Tensor& scores,
                                               int64_t classes,
                                               const ServedPort& port,
                                               int max_batch_size,
                                               Executor& executor);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_CLASSIFICATION_H_
