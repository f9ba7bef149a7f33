// Finds a TFLite file's buffers, and takes the large ones out of it.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_BUFFERS_H_
#define TENSORD_SERVER_FORMATS_TFLITE_BUFFERS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "schema_generated.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::tflite_format {

// By address and size in the file, since many tensors may name one buffer.
using BufferConstants =
    absl::btree_map<std::pair<const char*, size_t>, Constant>;

// `buffer` has been verified, and `bytes` is its whole file.
absl::StatusOr<std::string_view> FindBuffer(const file::Buffer& buffer,
                                            std::string_view bytes);

// Gives each large buffer memory of its own, so that it can be released once it
// is packed, and returns its pages in `bytes` to the system. They then read as
// zeros. In a malformed file they may have held tables, so `model` must be
// verified again.
BufferConstants MoveOutLargeBuffers(const file::Model& model,
                                    std::string& bytes);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_BUFFERS_H_
