// Lowers a Program to a graph, node by node.

#ifndef TENSORD_SERVER_FORMATS_ONNX_LOWER_H_
#define TENSORD_SERVER_FORMATS_ONNX_LOWER_H_

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/formats/onnx/program.h"
#include "server/graph/ir/builder.h"

namespace tensord::formats::onnx_format {

// Holds the values of a program's tensors, during one build.
class ProgramLowerer {
 public:
  ProgramLowerer(const Program& program, GraphBuilder& builder)
      : program_(program), builder_(builder) {}
  virtual ~ProgramLowerer() = default;

  const Program& program() const { return program_; }
  GraphBuilder& builder() const { return builder_; }

  // For an input, this overrides any initializer.
  void Write(TensorId id, Value value) { values_[id] = value; }

  // Whether `id` has been written, or has an initializer.
  bool CanRead(TensorId id) const {
    return values_.contains(id) || program_.initializers[id].has_value();
  }
  Value Read(TensorId id);

  // Each adds to the graph, and returns the outputs. Errors name the node.
  virtual absl::StatusOr<Values> Lower(const Body& body);
  absl::StatusOr<Values> Lower(const ProgramNode& node);

 private:
  const Program& program_;
  GraphBuilder& builder_;
  absl::flat_hash_map<TensorId, Value> values_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_LOWER_H_
