// ImageDecoder. A graph's memory is planned from its input's shape, which for a
// file says nothing of the image. So the server decodes the file first, and the
// graph starts from the pixels.

#ifndef TENSORD_SERVER_FORMATS_ONNX_IMAGE_DECODER_H_
#define TENSORD_SERVER_FORMATS_ONNX_IMAGE_DECODER_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/media/image/pixels.h"

namespace tensord::formats::onnx_format {

// Makes each input that an ImageDecoder reads an input of pixels, and returns
// their formats by name. Fails for a decoder that reads anything else, or is
// not alone in reading its input.
absl::StatusOr<std::map<std::string, media::PixelFormat>> HoistImageDecoders(
    onnx::GraphProto& graph);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_IMAGE_DECODER_H_
