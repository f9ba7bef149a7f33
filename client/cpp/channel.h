// The library's transport: blocking calls by name, with messages as bytes. It
// keeps gRPC's headers out of the library's own.

#ifndef TENSORD_CLIENT_CPP_CHANNEL_H_
#define TENSORD_CLIENT_CPP_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/options.h"

namespace tensord::client {

// A call with a stream each way. One thread may write while another reads.
// Destroying it cancels the call.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Blocks until the transport has the message. False once the call has ended.
  virtual bool Write(const absl::Cord& message) = 0;

  // Tells the server that no more messages follow.
  virtual void CloseWrites() = 0;

  // Blocks for the next message. Once the call has ended, returns its error, or
  // OUT_OF_RANGE if it had none.
  virtual absl::StatusOr<absl::Cord> Read() = 0;
};

// Thread-safe. Messages share their memory with gRPC in both directions.
class Channel {
 public:
  // Connects on first use, and again whenever the connection is lost.
  static absl::StatusOr<std::shared_ptr<Channel>> Create(
      const ClientOptions& options);

  virtual ~Channel() = default;

  // A `method` is "/package.Service/Name".
  virtual absl::StatusOr<absl::Cord> Call(const std::string& method,
                                          const absl::Cord& request,
                                          const CallOptions& options) = 0;

  // The stream may outlive the channel.
  virtual std::unique_ptr<ByteStream> Open(const std::string& method,
                                           const CallOptions& options) = 0;

  virtual const ClientOptions& options() const = 0;
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_CHANNEL_H_
