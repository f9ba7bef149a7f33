#include "server/frontends/grpc/inference/parameters.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord::rpc::oip {
namespace {

using Parameters =
    google::protobuf::Map<std::string, inference::InferParameter>;

constexpr std::string_view kRegion = "shared_memory_region";
constexpr std::string_view kOffset = "shared_memory_offset";
constexpr std::string_view kSize = "shared_memory_byte_size";

void NoteIgnored(const Parameters& parameters,
                 absl::Span<const std::string_view> applied,
                 InferRequest& request) {
  constexpr size_t kMaxNoted = 16;
  for (const auto& [name, value] : parameters) {
    if (request.ignored_parameters.size() == kMaxNoted) return;
    if (absl::c_linear_search(applied, name)) continue;
    request.ignored_parameters.push_back(name);
  }
}

absl::StatusOr<int64_t> Integer(const Parameters& parameters,
                                std::string_view key,
                                std::optional<int64_t> otherwise) {
  const auto found = parameters.find(key);
  if (found == parameters.end() && otherwise) return *otherwise;
  if (found != parameters.end() && found->second.has_int64_param()) {
    return found->second.int64_param();
  }
  return Invalid(key, ": an int64_param must go with ", kRegion);
}

absl::StatusOr<std::optional<RegionSpan>> SharedSpan(
    const Parameters& parameters, FindRegions regions, InferRequest& request) {
  const auto name = parameters.find(kRegion);
  if (name == parameters.end()) {
    NoteIgnored(parameters, {}, request);
    return std::nullopt;
  }
  NoteIgnored(parameters, {kRegion, kOffset, kSize}, request);
  ABSL_ASSIGN_OR_RETURN(const RegionRegistry* registry, regions());
  ABSL_ASSIGN_OR_RETURN(const int64_t offset, Integer(parameters, kOffset, 0));
  ABSL_ASSIGN_OR_RETURN(const int64_t size,
                        Integer(parameters, kSize, std::nullopt));
  return registry->Span(name->second.string_param(), offset, size);
}

}  // namespace

absl::Status AddTensors(const inference::ModelInferRequest& header,
                        FindRegions regions, InferRequest& request) {
  // Each request has one response, which on a stream is marked as final.
  NoteIgnored(header.parameters(), {"triton_enable_empty_final_response"},
              request);
  for (const auto& tensor : header.inputs()) {
    ABSL_ASSIGN_OR_RETURN(auto shared,
                          SharedSpan(tensor.parameters(), regions, request),
                          _.SetPrepend() << About("input", tensor.name()));
    request.inputs.push_back(
        {tensor.name(), tensor.datatype(), tensor.shape(), std::move(shared)});
  }
  for (const auto& tensor : header.outputs()) {
    if (tensor.parameters().contains("classification")) {
      return absl::UnimplementedError(
          About("output", tensor.name()) +
          "the classification extension is not supported; put a TopK in the "
          "model");
    }
    ABSL_ASSIGN_OR_RETURN(auto shared,
                          SharedSpan(tensor.parameters(), regions, request),
                          _.SetPrepend() << About("output", tensor.name()));
    request.outputs.push_back({tensor.name(), std::move(shared)});
  }
  return absl::OkStatus();
}

}  // namespace tensord::rpc::oip
