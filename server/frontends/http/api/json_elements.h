// A tensor's elements as JSON.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ELEMENTS_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ELEMENTS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/tensor_type.h"
#include "server/frontends/http/api/json_reader.h"

namespace tensord::http {

// In both, `data` may be flat or nested. Errors are to follow the input's name.

// A float may be given as "NaN", "Infinity" or "-Infinity". Without `out`, it
// only checks the count.
absl::Status ReadNumbers(Json data, const TensorType& type, std::byte* out);

// Each is a string, or {"b64": "..."}, which is decoded into `storage`.
absl::StatusOr<std::vector<std::string_view>> ReadStrings(
    Json data, int64_t count, std::deque<std::string>& storage);

// The most that AppendNumbers() writes for one element.
int64_t MaxJsonWidth(DType dtype);

// A flat list, each number in the fewest digits that give it back. What is not
// finite is written bare, as Triton does and Python reads.
void AppendNumbers(DType dtype, const std::byte* elements, int64_t count,
                   std::string& out);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ELEMENTS_H_
