// Sets up the transport as the flags say.

#ifndef TENSORD_SERVER_APP_LISTENER_H_
#define TENSORD_SERVER_APP_LISTENER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/app/address.h"
#include "server/app/options.h"
#include "server/frontends/grpc/transport/transport.h"
#include "server/frontends/http/transport/transport.h"

namespace tensord {

// One tensor of the largest size, and the most that may go with it.
int64_t MaxMessageBytes(const ServerOptions& options);

// Listens on every address, and logs each.
absl::Status Listen(const ServerOptions& options, rpc::Transport& transport);

// Listens on `text`, which is HOST:PORT. Returns it with the port that it got.
absl::StatusOr<Address> Listen(std::string_view text,
                               http::Transport& transport);

// Warns if anyone at all may call `address`.
void WarnIfOpen(const ServerOptions& options, const Address& address);

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_LISTENER_H_
