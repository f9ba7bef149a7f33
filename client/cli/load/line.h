// A connection whose calls never block, as an open loop needs.

#ifndef TENSORD_CLIENT_CLI_LOAD_LINE_H_
#define TENSORD_CLIENT_CLI_LOAD_LINE_H_

#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"

namespace tensord::client::load {

inline bool IsHttp(const ClientOptions& options) {
  return options.address.starts_with("http://") ||
         options.address.starts_with("https://");
}

// Thread-safe. Every Send must have been answered before it is destroyed.
class Line {
 public:
  using Done = absl::AnyInvocable<void(const absl::StatusOr<absl::Cord>&)>;

  // Each message is a call of its own, with the options' timeout.
  static absl::StatusOr<std::unique_ptr<Line>> Unary(
      const ClientOptions& options);

  // Each method's messages share a stream. If that ends, what it had not
  // answered fails, and the next message opens another. All end at `deadline`.
  static absl::StatusOr<std::unique_ptr<Line>> Streaming(
      const ClientOptions& options, absl::Time deadline);

  // For an address that IsHttp(). Each call in flight has a connection of its
  // own. A method is "GET /path", a message is the rest of the request after
  // its Host, and a reply is the body.
  static absl::StatusOr<std::unique_ptr<Line>> Http(
      const ClientOptions& options);

  virtual ~Line() = default;

  // Calls `done` once, on another thread. It may Send again. `method` must
  // outlive the line.
  virtual void Send(const std::string& method, const absl::Cord& message,
                    Done done) = 0;
};

}  // namespace tensord::client::load

#endif  // TENSORD_CLIENT_CLI_LOAD_LINE_H_
