// An ONNX model as a trial sees it.

#ifndef TENSORD_SERVER_FORMATS_ONNX_OUTLINE_H_
#define TENSORD_SERVER_FORMATS_ONNX_OUTLINE_H_

#include "server/formats/common/outline.h"
#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

// `program` must outlive the result.
Outline OutlineOf(const Program& program);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_OUTLINE_H_
