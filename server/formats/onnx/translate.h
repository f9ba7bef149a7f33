// Checks an ONNX model's structure and turns it into a Program.

#ifndef TENSORD_SERVER_FORMATS_ONNX_TRANSLATE_H_
#define TENSORD_SERVER_FORMATS_ONNX_TRANSLATE_H_

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/formats/common/model.h"
#include "server/formats/onnx/program.h"
#include "server/formats/onnx/tensors.h"

namespace tensord::formats::onnx_format {

struct Translation {
  Signature signature;
  Program program;
};

// `opset` is what CheckSupport() has returned for `model`.
absl::StatusOr<Translation> Translate(const onnx::ModelProto& model, int opset,
                                      TensorProtoReader& tensors);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_TRANSLATE_H_
