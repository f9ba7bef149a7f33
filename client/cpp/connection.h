// What every call needs of gRPC: a configured channel, credentials, and the
// conversion of messages and errors.

#ifndef TENSORD_CLIENT_CPP_CONNECTION_H_
#define TENSORD_CLIENT_CPP_CONNECTION_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/byte_buffer.h"

namespace tensord::client {

// Thread-safe. Copies share their sockets; two that were created apart never
// do.
class Connection {
 public:
  static absl::StatusOr<Connection> Create(const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Gives a new call its deadline and token.
  void Prepare(grpc::ClientContext& context, absl::Time deadline) const;

  // For a call that failed. Names the address if it cannot be reached.
  absl::Status ToError(const grpc::Status& status) const;

 private:
  Connection(ClientOptions options, std::shared_ptr<grpc::Channel> channel)
      : options_(std::move(options)), channel_(std::move(channel)) {}

  ClientOptions options_;
  std::shared_ptr<grpc::Channel> channel_;
};

// Each result shares its argument's memory, and keeps it alive.
grpc::ByteBuffer ToBuffer(const absl::Cord& message);
absl::StatusOr<absl::Cord> ToCord(const grpc::ByteBuffer& buffer);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_CONNECTION_H_
