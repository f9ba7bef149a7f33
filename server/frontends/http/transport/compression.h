// The content codings gzip and deflate.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_COMPRESSION_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_COMPRESSION_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/frontends/http/transport/message.h"

namespace tensord::http {

// Whether a body with this Content-Encoding is compressed. Fails for a coding
// that we lack.
absl::StatusOr<bool> IsCompressed(std::string_view content_encoding);

// It inflates twice, first to learn how much to reserve. Fails with
// RESOURCE_EXHAUSTED past `limit`. See Body::Allocate() for the rest.
absl::StatusOr<Body> Decompress(std::string_view packed, int64_t limit,
                                uint64_t aligned_at, const Memory& memory);

// Does nothing unless `accept_encoding` names a coding and there is room.
void Compress(std::string_view accept_encoding, const Memory& memory,
              Response& response);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_COMPRESSION_H_
