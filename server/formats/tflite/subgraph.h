// A TFLite file's main subgraph, checked and ready to be lowered.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_SUBGRAPH_H_
#define TENSORD_SERVER_FORMATS_TFLITE_SUBGRAPH_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/shape.h"
#include "kernels/core/tensor_type.h"
#include "schema_generated.h"
#include "server/formats/common/model.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::tflite_format {

struct OpRegistration;

inline constexpr int kMaxTensors = 1 << 17;
inline constexpr int kMaxNodes = 1 << 16;
// Of all nodes' inputs and outputs together.
inline constexpr int kMaxEdges = 1 << 20;
// Of all tensors that are quantized per channel together.
inline constexpr int kMaxScales = 1 << 24;

// In place of a tensor's index.
inline constexpr int kOmitted = -1;

// A scale and a zero point for each position on one axis.
struct ChannelQuantization {
  int axis;
  Constant scales;       // A FLOAT32 vector.
  Constant zero_points;  // A vector of the tensor's type, and as long.
};

struct SubgraphTensor {
  const file::Tensor* source;
  DType dtype = DType::kFloat32;
  std::optional<Quantization> quantization;     // Of UINT8, INT8 or INT16.
  std::optional<ChannelQuantization> channels;  // In its place.
  std::optional<Constant> constant;
};

struct SubgraphNode {
  const OpRegistration* op;
  const file::Operator* source;
  Dims inputs;  // Each has a value by now, or is optional and kOmitted.
  Dims outputs;
  std::string label;  // "node 3 (PAD): "
};

struct Subgraph {
  Signature signature;
  std::vector<SubgraphTensor> tensors;
  std::vector<SubgraphNode> nodes;
  Dims inputs;
  Dims outputs;
};

// A whole file. Small constants keep it alive, since they stay in it.
using FileBytes = std::shared_ptr<const std::string>;

// `bytes` may hold anything, and must outlive the result. Its large buffers are
// moved out.
absl::StatusOr<Subgraph> ReadSubgraph(
    const std::shared_ptr<std::string>& bytes);

// A list that the file may leave out.
template <typename T>
size_t SizeOf(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

// Its entries, unless there are more than `limit`.
absl::StatusOr<Dims> ReadList(std::string_view field,
                              const flatbuffers::Vector<int32_t>* list,
                              int64_t limit);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_SUBGRAPH_H_
