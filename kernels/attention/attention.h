// Attention that never stores all its scores. A task takes a few queries of one
// head: their scores are made, weighed and used while they are in the cache.
// The planner makes this of two products and the softmax between them.

#ifndef TENSORD_KERNELS_ATTENTION_ATTENTION_H_
#define TENSORD_KERNELS_ATTENTION_ATTENTION_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// softmax(scale * query keys + bias) values, in FLOAT32. The inputs are:
//
//   query   [heads..., queries, depth]
//   keys    [heads..., depth, count]
//   values  [heads..., count, width]
//   bias    broadcasts to [heads..., queries, count]; it may be left out
//
// A query's bits depend on no other query.
struct AttentionSpec {
  static constexpr std::string_view kName = "attention";

  float scale = 1;

  // Whether a query whose softmax is NaN, as when all its keys are masked,
  // takes weights of 0.
  bool zero_nan = false;

  // Whether a bias under kLow takes its score's place, and so hides even NaN.
  static constexpr float kLow = -1e30f;
  bool masks = false;
};

// See kernels/core/kernel.h. No input may be empty. One output.
absl::StatusOr<InferredTypes> InferTypes(const AttentionSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const AttentionSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const AttentionSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_ATTENTION_ATTENTION_H_
