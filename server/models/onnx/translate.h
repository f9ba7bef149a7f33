// Checks an ONNX model's structure and turns it into a Program.

#ifndef TENSORD_SERVER_MODELS_ONNX_TRANSLATE_H_
#define TENSORD_SERVER_MODELS_ONNX_TRANSLATE_H_

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/models/model.h"
#include "server/models/onnx/program.h"
#include "server/models/onnx/tensors.h"

namespace tensord::models::onnx_format {

struct Translation {
  Signature signature;
  Program program;
};

// `opset` is what Survey() has returned for `model`.
absl::StatusOr<Translation> Translate(const onnx::ModelProto& model, int opset,
                                      TensorReader& tensors);

}  // namespace tensord::models::onnx_format

#endif  // TENSORD_SERVER_MODELS_ONNX_TRANSLATE_H_
