// Finds the local function that a node calls.

#ifndef TENSORD_SERVER_FORMATS_ONNX_FUNCTION_LIBRARY_H_
#define TENSORD_SERVER_FORMATS_ONNX_FUNCTION_LIBRARY_H_

#include <cstdint>
#include <string_view>
#include <tuple>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace tensord::formats::onnx_format {

class FunctionLibrary {
 public:
  // `model` must outlive the library.
  explicit FunctionLibrary(onnx::ModelProto& model);

  // Null unless `node` is a call. One of tensord's own operators never is.
  absl::StatusOr<const onnx::FunctionProto*> Find(
      const onnx::NodeProto& node) const;

  // Checks that `node`, from the body of `function`, means the same in the
  // model's opset. The model imports the node's domain, if it has not.
  absl::Status Import(const onnx::FunctionProto& function,
                      const onnx::NodeProto& node);

 private:
  onnx::ModelProto& model_;

  // By domain, name and overload. Null where there are several.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  absl::btree_map<Key, const onnx::FunctionProto*> functions_;

  // By importer, which is null for the model, and domain.
  absl::btree_map<std::tuple<const onnx::FunctionProto*, std::string_view>,
                  int64_t>
      opsets_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_FUNCTION_LIBRARY_H_
