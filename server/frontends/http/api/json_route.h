// Routes that answer at once, with a little JSON.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ROUTE_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ROUTE_H_

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "server/frontends/http/api/json_reader.h"
#include "server/frontends/http/transport/route.h"

namespace tensord::http {

using Reply = nlohmann::ordered_json;

Response ToResponse(const Reply& reply, int status = 200);

// `answer` is given the request, and the object in its body.
Route JsonRoute(
    std::string_view method, std::string path,
    std::function<absl::StatusOr<Reply>(const Request&, JsonObject)> answer);

// As Triton writes it, and unlike Protobuf's own printer: with every default,
// and with 64-bit integers as numbers.
Reply ToJson(const google::protobuf::Message& message);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_ROUTE_H_
