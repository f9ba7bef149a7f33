// Turns the bytes of a file into ONNX's messages.

#ifndef TENSORD_SERVER_FORMATS_ONNX_PARSE_H_
#define TENSORD_SERVER_FORMATS_ONNX_PARSE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/formats/common/file.h"
#include "server/formats/onnx/split_parser.h"

namespace tensord::formats::onnx_format {

// Of graphs within graphs. It bounds the reader's recursion.
inline constexpr int kMaxDepth = 16;

inline constexpr int64_t kMaxTextBytes = 4 << 20;

// `model` must live on an arena.
absl::StatusOr<SkippedFields> ParseBinary(const InputFile& file,
                                          onnx::ModelProto& model);

absl::Status ParseText(std::string text, onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_PARSE_H_
