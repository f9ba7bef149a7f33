#include "server/frontends/protocol/parameters.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord::protocol {
namespace {

using Parameters =
    google::protobuf::Map<std::string, inference::InferParameter>;

constexpr std::string_view kClassification = "classification";
// The same for every output, for a caller that does not know their names.
constexpr std::string_view kEveryClassification = "tensord_classification";
constexpr std::string_view kRegion = "shared_memory_region";
constexpr std::string_view kOffset = "shared_memory_offset";
constexpr std::string_view kSize = "shared_memory_byte_size";

void NoteIgnored(const Parameters& parameters,
                 absl::Span<const std::string_view> applied,
                 InferRequest& request) {
  constexpr size_t kMaxNoted = 16;
  for (const auto& [name, value] : parameters) {
    if (request.ignored_parameters.size() >= kMaxNoted) return;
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

// Nothing unless it is a whole number, and not negative.
std::optional<uint64_t> Unsigned(const inference::InferParameter& value) {
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0)
    return value.int64_param();
  return std::nullopt;
}

// Neither changes the answer, so one that cannot be read is only warned of. For
// both, 0 means none.
void ReadUrgency(const Parameters& parameters, InferRequest& request) {
  const auto read = [&](std::string_view key) -> uint64_t {
    const auto found = parameters.find(key);
    if (found == parameters.end()) return 0;
    if (!Unsigned(found->second)) request.ignored_parameters.push_back(key);
    return Unsigned(found->second).value_or(0);
  };
  if (const uint64_t priority = read("priority"))
    request.urgency.priority = priority;
  if (const uint64_t timeout = read("timeout")) {
    request.urgency.deadline =
        Clock::now() +
        std::chrono::microseconds(std::min(timeout, uint64_t{1} << 48));
  }
}

absl::Status ReadTextOptions(const Parameters& parameters,
                             TextOptions& options) {
  if (const auto found = parameters.find("truncate");
      found != parameters.end()) {
    if (!found->second.has_bool_param())
      return Invalid("truncate: must be true or false");
    options.truncate = found->second.bool_param();
  }
  if (const auto found = parameters.find("prompt_name");
      found != parameters.end()) {
    if (!found->second.has_string_param())
      return Invalid("prompt_name: must be a string");
    options.prompt_name = found->second.string_param();
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Classes(const Parameters& parameters,
                                std::string_view key) {
  const auto found = parameters.find(key);
  if (found == parameters.end()) return 0;

  const uint64_t classes = Unsigned(found->second).value_or(0);
  if (classes == 0) return Invalid(key, ": must be a whole number above 0");
  return std::min<uint64_t>(classes, std::numeric_limits<int64_t>::max());
}

// `applied` is a further parameter that has its effect elsewhere.
absl::StatusOr<std::optional<RegionSpan>> SharedSpan(
    const Parameters& parameters, std::string_view applied, FindRegions regions,
    InferRequest& request) {
  const auto name = parameters.find(kRegion);
  if (name == parameters.end()) {
    NoteIgnored(parameters, {applied}, request);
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
  NoteIgnored(header.parameters(),
              {"priority", "prompt_name", kEveryClassification, "timeout",
               "triton_enable_empty_final_response", "truncate"},
              request);
  ReadUrgency(header.parameters(), request);
  ABSL_ASSIGN_OR_RETURN(request.classes,
                        Classes(header.parameters(), kEveryClassification));
  ABSL_RETURN_IF_ERROR(ReadTextOptions(header.parameters(), request.text));
  for (const auto& tensor : header.inputs()) {
    ABSL_ASSIGN_OR_RETURN(auto shared,
                          SharedSpan(tensor.parameters(), "", regions, request),
                          _.SetPrepend() << About("input", tensor.name()));
    request.inputs.push_back(
        {tensor.name(), tensor.datatype(), tensor.shape(), std::move(shared)});
  }
  for (const auto& tensor : header.outputs()) {
    ABSL_ASSIGN_OR_RETURN(const int64_t classes,
                          Classes(tensor.parameters(), kClassification),
                          _.SetPrepend() << About("output", tensor.name()));
    ABSL_ASSIGN_OR_RETURN(
        auto shared,
        SharedSpan(tensor.parameters(), kClassification, regions, request),
        _.SetPrepend() << About("output", tensor.name()));
    request.outputs.push_back({tensor.name(), std::move(shared),
                               classes > 0 ? classes : request.classes});
  }
  return absl::OkStatus();
}

}  // namespace tensord::protocol
