#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "server/frontends/http/api/http_call.h"
#include "server/frontends/http/api/infer_header.h"
#include "server/frontends/http/api/json_elements.h"
#include "server/frontends/http/api/routes.h"
#include "server/frontends/protocol/parameters.h"
#include "server/media/image/image_file.h"
#include "server/runtime/strings.h"

namespace tensord::http {
namespace {

constexpr std::string_view kJsonLength = "Inference-Header-Content-Length";

// The shape that `bytes` of elements have at `port`.
absl::StatusOr<Dims> ShapeOfRawBody(const Port& port, bool batched,
                                    int64_t bytes) {
  Dims shape = port.shape.value_or(Dims{Port::kAnyLength});
  if (batched && !shape.empty()) shape[0] = 1;
  const auto open = std::ranges::find(shape, Port::kAnyLength);
  if (open == shape.end()) return shape;
  *open = 1;
  if (std::ranges::count(shape, Port::kAnyLength) > 0) {
    return Invalid(About("input", port.name),
                   "a raw body leaves at most one length open, but it is ",
                   ToString(*port.shape));
  }
  *open = bytes / std::max<int64_t>(TensorType{port.dtype, shape}.bytes(), 1);
  return shape;
}

// A tensor's part of the reply, but for its end.
void AppendTensorStart(const InferResponse::Output& output, std::string& out) {
  absl::StrAppend(&out, R"({"name":)", JsonString(output.name),
                  R"(,"datatype":")", output.datatype(), R"(","shape":[)",
                  absl::StrJoin(output.type.shape, ","), "]");
}

absl::Status AppendData(const InferResponse::Output& output, std::string& out) {
  const std::byte* const elements = output.elements.data.get();
  out += R"(,"data":)";
  if (!output.is_strings) {
    AppendNumbers(output.type.dtype, elements, output.type.elements(), out);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(
      const auto strings,
      SplitStrings(absl::MakeConstSpan(elements, output.elements.size()),
                   output.type.elements()));
  const auto quote = [](std::string* text, std::string_view string) {
    *text += JsonString(string);
  };
  absl::StrAppend(&out, "[", absl::StrJoin(strings, ",", quote), "]");
  return absl::OkStatus();
}

class ProtocolCall final : public HttpCall {
 public:
  ProtocolCall(Exchange exchange, protocol::SharedMemory& shared_memory)
      : HttpCall(std::move(exchange)), shared_memory_(shared_memory) {}

  absl::Status CheckElements(int input, const TensorType& type) override {
    const Source& source = sources_[input];
    if (source.json) return ReadNumbers(*source.json, type, nullptr);
    if (std::ssize(source.binary) != type.bytes()) {
      return Invalid("holds ", source.binary.size(), " bytes, but ",
                     ToString(type), " takes ", type.bytes());
    }
    // Kernels take it for granted that a BOOL is 0 or 1.
    if (type.dtype != DType::kBool) LendIfAligned(input, Width(type.dtype));
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> CheckStrings(int input, int64_t count) override {
    Source& source = sources_[input];
    if (source.json) {
      ABSL_ASSIGN_OR_RETURN(source.strings,
                            ReadStrings(*source.json, count, decoded_));
    }
    if (!source.strings.empty()) return SizeOfStrings(source.strings);
    LendIfAligned(input, 1);
    return std::ssize(source.binary);
  }

  absl::Status ReadElements(int input, const TensorType& type,
                            std::byte* out) const override {
    const Source& source = sources_[input];
    if (!source.strings.empty()) {
      WriteStrings(source.strings, out);
    } else if (source.json) {
      return ReadNumbers(*source.json, type, out);
    } else if (type.dtype == DType::kBool) {
      std::ranges::transform(source.binary, out,
                             [](char byte) { return std::byte{byte != 0}; });
    } else {
      std::ranges::copy(source.binary, reinterpret_cast<char*>(out));
    }
    return absl::OkStatus();
  }

  std::byte* ElementsInPlace(int input) override {
    return sources_[input].in_place;
  }

  void ReleaseMessage() override {
    json_.reset();
    decoded_.clear();
    if (std::ranges::none_of(sources_, &Source::in_place)) http().body = {};
  }

 private:
  struct Source {
    std::optional<Json> json;
    std::string_view binary;
    std::vector<std::string_view> strings;
    std::byte* in_place = nullptr;
  };

  std::string_view id() const override { return header_.fields.id(); }

  void LendIfAligned(int input, int alignment) {
    char* const start = const_cast<char*>(sources_[input].binary.data());
    if (reinterpret_cast<uintptr_t>(start) % alignment == 0)
      sources_[input].in_place = reinterpret_cast<std::byte*>(start);
  }

  absl::Status Read(const InferenceService& service,
                    InferRequest& request) override {
    request.model = http().argument("model");
    request.version = http().argument("version");
    const std::string_view body = http().body.view();
    const std::string_view stated = http().header(kJsonLength);
    size_t length = body.size();
    if (!stated.empty() &&
        (!absl::SimpleAtoi(stated, &length) || length > body.size())) {
      return Invalid(kJsonLength, ": is ", Quote(stated), ", but the body has ",
                     body.size(), " bytes");
    }
    if (absl::StartsWithIgnoreCase(http().header("Content-Type"),
                                   "multipart/")) {
      return Invalid(
          "Content-Type: forms are not supported; send the file as the body, "
          "as `curl --data-binary @FILE` does");
    }
    const bool is_image =
        media::LooksLikeImage(body) ||
        absl::StartsWithIgnoreCase(http().header("Content-Type"), "image/");
    if (stated.empty() ? is_image : length == 0) {
      ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                            service.Find(request.model, request.version));
      ABSL_RETURN_IF_ERROR(ReadRawBody(served->signature, is_image));
      header_.binary_by_default = !stated.empty();
    } else {
      ABSL_ASSIGN_OR_RETURN(
          json_, JsonDocument::Parse(body.substr(0, length), budget()));
      ABSL_ASSIGN_OR_RETURN(header_, InferHeader::Read(json_->root()));
      ABSL_RETURN_IF_ERROR(FindSources(body.substr(length)));
      if (length > kMaxUncountedHeader)
        request.header_bytes =
            static_cast<int64_t>(header_.fields.SpaceUsedLong());
    }
    ABSL_RETURN_IF_ERROR(protocol::AddTensors(
        header_.fields, [&] { return shared_memory_.For(http().is_local); },
        request));
    return ReadQuery(request);
  }

  absl::Status ReadRawBody(const ServedSignature& signature, bool is_image) {
    const auto needed =
        std::ranges::count(signature.inputs, false, &Port::optional);
    if (needed != 1)
      return Invalid("a raw body is one input, but the model needs ", needed);
    const Port& port =
        *std::ranges::find(signature.inputs, false, &Port::optional);
    Source& source = sources_.emplace_back();
    auto& tensor = *header_.fields.add_inputs();
    tensor.set_name(port.name);
    Dims shape(port.is_strings() && port.shape ? port.shape->size() : 1, 1);
    if (port.is_strings() ||
        (is_image && port.content == Port::Content::kPixelsOrFiles)) {
      source.strings = {http().body.view()};
      tensor.set_datatype(kBytesName);
    } else if (http().header(kJsonLength).empty()) {
      return Invalid(About("input", port.name),
                     "the body is an image file, but the model takes ",
                     ProtocolName(port), " numbers");
    } else {
      source.binary = http().body.view();
      tensor.set_datatype(ProtocolName(port));
      ABSL_ASSIGN_OR_RETURN(shape,
                            ShapeOfRawBody(port, signature.max_batch_size > 0,
                                           http().body.size()));
    }
    tensor.mutable_shape()->Assign(shape.begin(), shape.end());
    return absl::OkStatus();
  }

  absl::Status FindSources(std::string_view rest) {
    for (const InferHeader::Input& input : header_.inputs) {
      const int64_t size = input.binary_size.value_or(0);
      if (size < 0 || size > std::ssize(rest)) {
        return Invalid(
            About("input",
                  header_.fields.inputs(static_cast<int>(sources_.size()))
                      .name()),
            "binary_data_size is ", size, ", but ", rest.size(),
            " bytes are left after the JSON, whose length is in ", kJsonLength);
      }
      sources_.push_back({input.data, rest.substr(0, size)});
      rest.remove_prefix(size);
    }
    return rest.empty()
               ? absl::OkStatus()
               : Invalid("the body has ", rest.size(),
                         " bytes that no input's binary_data_size covers");
  }

  // A raw body has no other place to ask for classes.
  absl::Status ReadQuery(InferRequest& request) {
    for (const auto& [key, value] : http().query) {
      if (key != "top" && key != "classification") continue;
      if (!absl::SimpleAtoi(value, &request.classes) || request.classes < 1) {
        return Invalid(key, ": is ", Quote(value),
                       ", but must be a whole number above 0");
      }
      for (InferRequest::Output& output : request.outputs) {
        output.classes = request.classes;
      }
    }
    return absl::OkStatus();
  }

  bool IsShared(int output) const {
    return output < header_.fields.outputs_size() &&
           header_.fields.outputs(output).parameters().contains(
               "shared_memory_region");
  }
  bool IsBinary(int output) const {
    return header_.binary_outputs.empty() ? header_.binary_by_default
                                          : header_.binary_outputs[output];
  }

  absl::StatusOr<Response> Write(InferResponse& response) override {
    int64_t bytes = 256 + std::ssize(header_.fields.id());
    for (int i = 0; i < std::ssize(response.outputs); ++i) {
      const InferResponse::Output& output = response.outputs[i];
      bytes += 256;
      if (IsShared(i) || IsBinary(i)) continue;
      bytes += output.is_strings
                   ? 2 * output.elements.size()
                   : output.type.elements() * MaxJsonWidth(output.type.dtype);
    }
    ABSL_ASSIGN_OR_RETURN(Response reply, ResponseFor(bytes));
    std::string& out = reply.text;
    absl::StrAppend(&out, R"({"model_name":)", JsonString(response.model),
                    R"(,"model_version":")", response.version, "\"");
    if (!header_.fields.id().empty())
      absl::StrAppend(&out, R"(,"id":)", JsonString(header_.fields.id()));
    out += R"(,"outputs":[)";
    for (int i = 0; i < std::ssize(response.outputs); ++i) {
      InferResponse::Output& output = response.outputs[i];
      if (i > 0) out += ',';
      AppendTensorStart(output, out);
      if (IsShared(i)) {
        // It has no parameters, or perf_analyzer would look for
        // binary_data_size.
      } else if (IsBinary(i)) {
        absl::StrAppend(&out, R"(,"parameters":{"binary_data_size":)",
                        output.elements.size(), "}");
        reply.binary.push_back(std::move(output.elements));
      } else {
        ABSL_RETURN_IF_ERROR(AppendData(output, out));
      }
      out += '}';
    }
    out += "]}";
    if (!reply.binary.empty()) {
      reply.content_type = "application/octet-stream";
      reply.headers.emplace_back(kJsonLength, absl::StrCat(out.size()));
    }
    return reply;
  }

  static constexpr size_t kMaxUncountedHeader = 2 << 10;

  protocol::SharedMemory& shared_memory_;
  std::optional<JsonDocument> json_;
  InferHeader header_;
  std::vector<Source> sources_;  // For each input.
  std::deque<std::string> decoded_;
};

}  // namespace

void AddInferRoutes(const InferenceService& service,
                    protocol::SharedMemory& shared_memory, Routes& routes) {
  for (const std::string model : kModelPaths) {
    routes.push_back({.method = "POST",
                      .path = model + "/infer",
                      .handle =
                          [&service, &shared_memory](Exchange exchange) {
                            HttpCall::Start(
                                std::make_unique<ProtocolCall>(
                                    std::move(exchange), shared_memory),
                                service);
                          },
                      .refusals = service.unknown(),
                      .offset_header = kJsonLength,
                      .compresses = true});
  }
}

}  // namespace tensord::http
