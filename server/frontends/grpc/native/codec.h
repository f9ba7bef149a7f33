// The native API's messages on the wire.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_CODEC_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_CODEC_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/frontends/grpc/wire/elements.h"
#include "server/frontends/grpc/wire/reader.h"
#include "server/frontends/grpc/wire/writer.h"
#include "server/runtime/task.h"

namespace tensord::rpc::native {

inline constexpr int kMaxBatchRequests = 1024;
inline constexpr int64_t kMaxReturnedValues = 65536;

// What a request's steps amount to, as its metrics label.
enum class StepsKind { kUnknown, kPad, kReduce, kTranspose, kPool, kChain };

// A RunRequest, with its elements still in the message.
struct Request {
  std::string id;
  bool return_values = false;
  StepsKind kind = StepsKind::kUnknown;

  // All that decides the plan: an encoded RunRequest without the above and
  // without elements. As the plan's key, it need be parsed only once.
  std::string recipe;

  wire::Elements data;
  wire::Elements values{wire::Elements::Encoding::kDouble};

  // Checks the count of the elements, without reading them.
  absl::Status CheckElements(const TensorType& type) const;
  absl::Status ReadElements(const TensorType& type, std::byte* out) const;
};

// After an error, `request` holds as much as was read.
absl::Status Decode(wire::View message, wire::HeaderAllowance& allowance,
                    Request& request);

// The members of a RunBatchRequest.
absl::StatusOr<std::vector<wire::View>> SplitBatch(wire::View message);

// The memory that EncodeResult() takes besides the output's.
int64_t ExtraBytes(const Request& request, const TensorType& output);

// Each is a RunResponse.
absl::StatusOr<wire::Writer> EncodeResult(const Request& request,
                                          Result result);
wire::Writer EncodeError(std::string_view id, const absl::Status& error);

// An ExplainResponse.
wire::Writer EncodeStages(absl::Span<const StageReport> stages);

}  // namespace tensord::rpc::native

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_CODEC_H_
