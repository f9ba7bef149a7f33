#include "server/frontends/http/api/json_route.h"

#include <utility>

namespace tensord::http {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

// `index` is for a repeated field.
Reply ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& get = *message.GetReflection();
  const bool many = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToJson(many ? get.GetRepeatedMessage(message, field, index)
                         : get.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return many ? get.GetRepeatedString(message, field, index)
                  : get.GetString(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return many ? get.GetRepeatedInt64(message, field, index)
                  : get.GetInt64(message, field);
    // No reply has lists of these, or any other type.
    case FieldDescriptor::CPPTYPE_UINT64:
      return get.GetUInt64(message, field);
    case FieldDescriptor::CPPTYPE_INT32:
      return get.GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_BOOL:
      return get.GetBool(message, field);
    case FieldDescriptor::CPPTYPE_ENUM:
      return get.GetEnum(message, field)->name();
    default:
      return nullptr;
  }
}

}  // namespace

Response ToResponse(const Reply& reply, int status) {
  return {.status = status,
          .text = reply.dump(-1, ' ', /*ensure_ascii=*/false,
                             Reply::error_handler_t::replace)};
}

Route JsonRoute(
    std::string_view method, std::string path,
    std::function<absl::StatusOr<Reply>(const Request&, JsonObject)> answer) {
  return {method, std::move(path),
          [answer = std::move(answer)](Exchange exchange) {
            const auto body = JsonDocument::Parse(
                exchange.request().body.view(), exchange.memory().budget);
            const absl::StatusOr<Reply> reply =
                body.ok() ? answer(exchange.request(), body->root())
                          : body.status();
            reply.ok() ? exchange.Reply(ToResponse(*reply))
                       : exchange.Fail(reply.status());
          }};
}

Reply ToJson(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  Reply json = Reply::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* const field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !reflection.HasField(message, field)) continue;
    Reply& value = json[std::string(field->name())];
    if (!field->is_repeated()) {
      value = ValueOf(message, field, 0);
      continue;
    }
    value = field->is_map() ? Reply::object() : Reply::array();
    for (int index = 0; index < reflection.FieldSize(message, field); ++index) {
      Reply item = ValueOf(message, field, index);
      if (field->is_map()) {
        value[item["key"].get<std::string>()] = std::move(item["value"]);
      } else {
        value.push_back(std::move(item));
      }
    }
  }
  return json;
}

}  // namespace tensord::http
