#include "server/frontends/grpc/transport/method.h"

#include "google/protobuf/message_lite.h"

namespace tensord::rpc {

absl::Status Parse(const Message& message,
                   google::protobuf::MessageLite& request) {
  std::string bytes;
  ABSL_RETURN_IF_ERROR(
      wire::HeaderAllowance().Keep(wire::View(*message), bytes));
  return request.ParseFromString(bytes) ? absl::OkStatus() : wire::Malformed();
}

}  // namespace tensord::rpc
