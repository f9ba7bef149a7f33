// Lowers a Program to a graph, node by node.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_CALL_H_
#define TENSORD_SERVER_FORMATS_TFLITE_CALL_H_

#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/pool/pool.h"
#include "server/formats/common/emitter.h"
#include "server/formats/tflite/program.h"

namespace tensord::formats::tflite_format {

// As Model::Build().
absl::StatusOr<Values> Lower(const Program& program,
                             absl::Span<const std::optional<Value>> inputs,
                             GraphBuilder& builder);

// One node, as its lowering sees it.
class Call : public Emitter {
 public:
  // `inputs` holds kOmitted for what is left out.
  Call(const Program& program, const Node& node, Values inputs,
       GraphBuilder& builder)
      : Emitter(builder),
        program_(program),
        node_(node),
        inputs_(std::move(inputs)) {}

  const Values& inputs() const { return inputs_; }
  bool Has(int index) const {
    return index < std::ssize(inputs_) && inputs_[index] != kOmitted;
  }
  Value input(int index = 0) const { return inputs_[index]; }
  TensorType type(int index = 0) const { return builder().type(input(index)); }

  // An input as real numbers: FLOAT32 if it is quantized, else as it is.
  Expr Real(int index = 0) const;

  // What the file declares of its outputs.
  int64_t count_outputs() const { return std::ssize(node_.outputs); }
  const Tensor& output(int index = 0) const {
    return program_.tensors[node_.outputs[index]];
  }

  // The node's options, or the defaults if the file leaves them out.
  template <typename T>
  const T& options() const {
    const T* table = node_.source->options_as<T>();
    return table != nullptr ? *table : *static_cast<const T*>(EmptyTable());
  }

  Expr Activate(const Expr& x, file::Fused fused) const;

  // Gives `x` the type that the file declares for an output.
  Expr Conform(const Expr& x, int index = 0) const;

 private:
  static const void* EmptyTable();

  const Program& program_;
  const Node& node_;
  Values inputs_;
};

absl::StatusOr<Activation> ToActivation(file::Fused fused);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_CALL_H_
