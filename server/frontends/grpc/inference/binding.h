// Matches a request's tensors to a model's ports.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_BINDING_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_BINDING_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/tensor_type.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/frontends/grpc/wire/elements.h"
#include "server/serving/repository/served_model.h"
#include "server/serving/shared_memory/registry.h"

namespace tensord::rpc::oip {

// It refers to the request and the model, which must outlive it.
struct Binding {
  struct Input {
    int port;
    std::string_view name;  // As the request has it.
    TensorType type;
    wire::Elements elements;
    std::optional<RegionSpan> shared;  // In place of `elements`.

    absl::Status Read(std::byte* out) const;
  };

  struct Output {
    int port;
    std::string_view name;
    std::optional<RegionSpan> shared;
  };

  absl::InlinedVector<Input, 2> inputs;    // In the order of the ports.
  absl::InlinedVector<Output, 2> outputs;  // In the order asked for.
};

// The caller's regions, or why it may use none. Called only if one is named.
using FindRegions = absl::FunctionRef<absl::StatusOr<const RegionRegistry*>()>;

// Checks names, types, shapes and the counts of elements.
absl::StatusOr<Binding> Bind(const Request& request, const ServedModel& served,
                             wire::HeaderAllowance& allowance,
                             FindRegions regions);

// Starts an error's message: `input "image": `.
std::string About(std::string_view kind, std::string_view name);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_BINDING_H_
