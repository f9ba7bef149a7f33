// The JSON of the inference protocol's request.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_INFER_HEADER_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_INFER_HEADER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "server/frontends/http/api/json_reader.h"

namespace tensord::http {

// It refers to its JsonDocument for the data.
struct InferHeader {
  struct Input {
    std::optional<Json> data;
    std::optional<int64_t> binary_size;
  };

  static absl::StatusOr<InferHeader> Read(JsonObject json);

  // Without the parameters of the binary-data extension.
  inference::ModelInferRequest fields;

  std::vector<Input> inputs;
  std::vector<bool> binary_outputs;  // For each output that is listed.
  bool binary_by_default = false;
};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_INFER_HEADER_H_
