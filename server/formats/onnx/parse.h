// Turns the bytes of a file into ONNX's messages.

#ifndef TENSORD_SERVER_FORMATS_ONNX_PARSE_H_
#define TENSORD_SERVER_FORMATS_ONNX_PARSE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace tensord::formats::onnx_format {

// Of graphs within graphs. It bounds the reader's recursion.
inline constexpr int kMaxDepth = 16;

inline constexpr int64_t kMaxTextBytes = 4 << 20;

// Two bytes of a file can become a message of a hundred times that, so memory
// has a limit of its own. The raw data of tensors does not count.
inline constexpr int64_t kMaxParsedBytes = 128 << 20;

// `model` must live on an arena.
absl::Status ParseBinary(std::string_view bytes, onnx::ModelProto& model);

absl::Status ParseText(std::string text, onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_PARSE_H_
