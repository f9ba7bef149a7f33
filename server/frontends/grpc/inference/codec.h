// The inference protocol's requests on the wire.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CODEC_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CODEC_H_

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "kernels/core/dtype.h"
#include "server/frontends/grpc/wire/elements.h"
#include "server/frontends/grpc/wire/reader.h"

namespace tensord::rpc::oip {

inline constexpr std::string_view kService = "/inference.GRPCInferenceService/";

// A ModelInferRequest, with its elements still in the message.
struct Request {
  // The `contents` of one input, which may occur more than once.
  using Contents = absl::InlinedVector<wire::View, 1>;

  inference::ModelInferRequest header;  // All but the two below.
  absl::InlinedVector<wire::View, 2> raw_inputs;
  absl::InlinedVector<Contents, 2> contents;  // One for each input.
};

absl::Status Decode(wire::View message, wire::HeaderAllowance& allowance,
                    Request& request);

// The numbers in `contents`, which must all be in the field that suits `dtype`.
absl::StatusOr<wire::Elements> DecodeContents(const Request::Contents& contents,
                                              DType dtype,
                                              wire::HeaderAllowance& allowance);

// The size of the `count` strings in `contents`, as server/runtime/strings.h
// lays them out; and after that, the strings.
absl::StatusOr<int64_t> MeasureStrings(const Request::Contents& contents,
                                       int64_t count);
absl::Status CopyStrings(const Request::Contents& contents, std::byte* out);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CODEC_H_
