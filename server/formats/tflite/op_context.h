// What an operator's lowering sees of its node: inputs, options and outputs.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_OP_CONTEXT_H_
#define TENSORD_SERVER_FORMATS_TFLITE_OP_CONTEXT_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/pool/pool.h"
#include "server/formats/common/emitter.h"
#include "server/formats/tflite/subgraph.h"

namespace tensord::formats::tflite_format {

class OpContext : public Emitter {
 public:
  // `inputs` holds kOmitted for what is left out.
  OpContext(const Subgraph& subgraph, const SubgraphNode& node, Values inputs,
            GraphBuilder& builder)
      : Emitter(builder),
        subgraph_(subgraph),
        node_(node),
        inputs_(std::move(inputs)) {}

  const Values& inputs() const { return inputs_; }
  bool Has(int index) const {
    return index < std::ssize(inputs_) && inputs_[index] != kOmitted;
  }
  Value input(int index = 0) const { return inputs_[index]; }
  TensorType type(int index = 0) const { return builder().type(input(index)); }

  // An input as real numbers: of `dtype` if it is quantized, else as it is.
  Expr Dequantized(int index = 0, DType dtype = DType::kFloat32) const;

  // What the file declares of its tensors.
  const SubgraphTensor& declared_input(int index = 0) const {
    return subgraph_.tensors[node_.inputs[index]];
  }
  int64_t num_outputs() const { return std::ssize(node_.outputs); }
  const SubgraphTensor& output(int index = 0) const {
    return subgraph_.tensors[node_.outputs[index]];
  }

  // The node's options, or the defaults if the file leaves them out.
  template <typename T>
  const T& options() const {
    const T* table = node_.source->options_as<T>();
    return table != nullptr ? *table : *static_cast<const T*>(EmptyTable());
  }

  // The first input's stored values, under the output's quantization. That is
  // how pads and pools find their zero and the bounds of their activation.
  Expr Relabelled() const;

  // Casts indices or lengths to the `output_type` of the options, if the node
  // has any, and else to the type that its output declares.
  template <typename Options>
  Expr ToIndexType(const Expr& x) const {
    switch (options<Options>().output_type()) {
      case file::TensorType::INT32:
        return Cast(x, DType::kInt32);
      case file::TensorType::INT64:
        return Cast(x, DType::kInt64);
      default:
        return Cast(x, output().dtype);
    }
  }

  Expr Activate(const Expr& x, file::Fused fused) const;

  // Gives `x` the type that the file declares for an output.
  Expr ToOutputType(const Expr& x, int index = 0) const;

 private:
  static const void* EmptyTable();

  const Subgraph& subgraph_;
  const SubgraphNode& node_;
  Values inputs_;
};

// For any but TANH, which is no clamp.
absl::StatusOr<Activation> ToActivation(file::Fused fused);

// As ResolveAxes(), but drops repeats, which TFLite allows.
absl::StatusOr<Dims> DistinctAxes(std::string_view field, DimsView axes,
                                  int rank);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_OP_CONTEXT_H_
