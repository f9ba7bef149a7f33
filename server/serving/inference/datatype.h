// Element types as the inference protocol spells them.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_DATATYPE_H_
#define TENSORD_SERVER_SERVING_INFERENCE_DATATYPE_H_

#include <string_view>

#include "kernels/core/dtype.h"
#include "server/formats/common/model.h"

namespace tensord {

inline constexpr std::string_view kBytesName = "BYTES";

// "FP32".
inline std::string_view ProtocolName(DType dtype) {
  // In the order of DType.
  constexpr std::string_view kNames[] = {
      "BOOL",  "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16",
      "INT32", "INT64", "FP16",   "FP32",   "FP64",   "BF16"};
  return kNames[static_cast<int>(dtype)];
}

inline std::string_view ProtocolName(const Port& port) {
  return port.is_strings() ? kBytesName : ProtocolName(port.dtype);
}

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_DATATYPE_H_
