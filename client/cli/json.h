// Tensors and messages written as JSON.

#ifndef TENSORD_CLIENT_CLI_JSON_H_
#define TENSORD_CLIENT_CLI_JSON_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cpp/tensor.h"
#include "nlohmann/json_fwd.hpp"

namespace tensord::client {

// Rewrites what people and Python put in JSON as the standard has it: comments
// become spaces, True and False lose their capital, and NaN and the infinities
// get the quotes and spelling that Protobuf wants. Strings stay as they are.
std::string ToStandardJson(std::string_view text);

// Takes all that ToStandardJson() does. An error gives the line and column.
absl::StatusOr<nlohmann::json> ParseJson(std::string_view text);

// Reads a number, or nested lists of numbers, with NaN and Infinity as Python
// writes them. Without a `dtype`, true and false make a bool tensor and numbers
// a float32 one, and an integer that float32 would change is an error.
absl::StatusOr<Tensor> ParseJsonTensor(std::string_view text,
                                       std::optional<DType> dtype);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_JSON_H_
