// Decompresses a request. gRPC would do it before the result could be counted.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INFLATE_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INFLATE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/frontends/grpc/wire/reader.h"

namespace tensord::rpc {

// The most that Inflate() returns for `message`. For gzip it is exact.
int64_t MaxInflatedSize(const wire::Slices& message, int64_t limit);

// Takes either of gRPC's encodings, gzip and deflate, and frees `message` as it
// goes. Fails with RESOURCE_EXHAUSTED if the result would be over `limit`.
absl::StatusOr<wire::Slices> Inflate(wire::Slices message, int64_t limit);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_INFLATE_H_
