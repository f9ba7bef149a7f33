#include <algorithm>
#include <cmath>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "server/frontends/http/api/json_elements.h"
#include "server/frontends/http/api/json_route.h"
#include "server/frontends/http/api/routes.h"
#include "server/frontends/http/api/text_call.h"
#include "server/runtime/strings.h"

namespace tensord::http {
namespace {

std::string DescribeAsOpenAi(const absl::Status& why) {
  std::string_view message = why.message();
  Reply field = nullptr;
  for (const char* name : {"dimensions", "encoding_format", "input", "model"}) {
    if (message.starts_with(name)) field = name;
  }
  Reply code = nullptr;
  if (absl::IsNotFound(why)) code = "model_not_found";
  if (absl::IsUnauthenticated(why)) code = "invalid_api_key";
  const char* const type =
      HttpStatusOf(why.code()) < 500 ? "invalid_request_error" : "server_error";
  return ToResponse({{"error",
                      {{"message", message},
                       {"type", type},
                       {"param", field},
                       {"code", code}}}})
      .text;
}

absl::StatusOr<std::vector<std::string_view>> ReadEmbeddingInput(Json input) {
  if (input.is_string()) return std::vector{input.get_string().value_unsafe()};
  ABSL_ASSIGN_OR_RETURN(const JsonArray list, As<JsonArray>("input", input),
                        _.SetAppend() << " or a string");
  if (list.size() == 0)
    return Invalid("input: is an empty list, but needs a text");
  ABSL_RETURN_IF_ERROR(
      CheckLimit("input: its texts", list.size(), kMaxStrings));
  std::vector<std::string_view> texts;
  for (const Json item : list) {
    if (item.is_number() || item.is_array()) {
      return Invalid(
          "input: token ids are refused, since they belong to another "
          "tokenizer; send text, as LangChain's "
          "OpenAIEmbeddings does with check_embedding_ctx_length=False");
    }
    ABSL_ASSIGN_OR_RETURN(
        const auto text,
        As<std::string_view>(absl::StrCat("input: element ", texts.size()),
                             item));
    texts.push_back(text);
  }
  return texts;
}

void ScaleToUnitLength(absl::Span<float> vector) {
  double squares = 0;
  for (const double x : vector) squares += x * x;
  const double length = std::max(std::sqrt(squares), 1e-12);
  for (float& x : vector) x = static_cast<float>(x / length);
}

class EmbeddingCall final : public TextCall {
 public:
  using TextCall::TextCall;

 private:
  absl::Status Read(const InferenceService& service,
                    InferRequest& request) override {
    ABSL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody());
    ABSL_ASSIGN_OR_RETURN(
        const int64_t width,
        Address(service, body, "embedding", "embedders", request));
    ABSL_RETURN_IF_ERROR(
        CheckKeys(body, {"model", "input", "encoding_format", "dimensions",
                         "user", "truncate", "prompt_name"}));
    ABSL_ASSIGN_OR_RETURN(const auto format,
                          Optional<std::string_view>(body, "encoding_format"));
    base64_ = format == "base64";
    if (format && !base64_ && format != "float")
      return Invalid("encoding_format: is ", Quote(*format),
                     ", but must be float or base64");
    ABSL_ASSIGN_OR_RETURN(dimensions_, Optional<int64_t>(body, "dimensions"));
    if (width != Port::kAnyLength) {
      ABSL_RETURN_IF_ERROR(CheckDimensions(width));
    }
    ABSL_ASSIGN_OR_RETURN(const Json input, Required<Json>(body, "input"));
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string_view> texts,
                          ReadEmbeddingInput(input));
    count_ = std::ssize(texts);
    AddInput("text", std::move(texts), request);
    return absl::OkStatus();
  }

  absl::Status CheckDimensions(int64_t width) const {
    if (!dimensions_ || (*dimensions_ >= 1 && *dimensions_ <= width))
      return absl::OkStatus();
    return Invalid("dimensions: is ", *dimensions_,
                   ", but must be from 1 to the model's ", width);
  }

  absl::StatusOr<Response> Write(InferResponse& response) override {
    const InferResponse::Output& output = response.outputs[0];
    ABSL_ASSIGN_OR_RETURN(const int64_t width, RowWidth(output, count_));
    ABSL_RETURN_IF_ERROR(CheckDimensions(width));
    const int64_t kept = dimensions_.value_or(width);
    ABSL_ASSIGN_OR_RETURN(
        Response reply,
        ResponseFor(
            2048 +
            count_ *
                (64 + kept * (base64_ ? 6 : MaxJsonWidth(DType::kFloat32)))));
    std::string& out = reply.text;
    out += R"({"object":"list","data":[)";
    for (int64_t i = 0; i < count_; ++i) {
      float* const row =
          reinterpret_cast<float*>(output.elements.data.get()) + i * width;
      if (dimensions_) ScaleToUnitLength(absl::MakeSpan(row, kept));
      absl::StrAppend(&out, i > 0 ? "," : "",
                      R"({"object":"embedding","index":)", i,
                      R"(,"embedding":)");
      if (base64_) {
        absl::StrAppend(&out, "\"",
                        absl::Base64Escape({reinterpret_cast<const char*>(row),
                                            kept * sizeof(float)}),
                        "\"");
      } else {
        AppendNumbers(DType::kFloat32, reinterpret_cast<const std::byte*>(row),
                      kept, out);
      }
      out += '}';
    }
    absl::StrAppend(&out, R"(],"model":)", JsonString(model()),
                    R"(,"usage":{"prompt_tokens":)", response.tokens,
                    R"(,"total_tokens":)", response.tokens, "}}");
    return reply;
  }

  int64_t count_ = 0;
  bool base64_ = false;
  std::optional<int64_t> dimensions_;
};

Reply ModelEntry(std::string_view name) {
  return {{"id", name},
          {"object", "model"},
          {"created", 0},
          {"owned_by", "tensord"}};
}

}  // namespace

void AddEmbeddingRoutes(const InferenceService& service, Routes& routes) {
  const auto describe = [&service](const Request& request,
                                   JsonObject) -> absl::StatusOr<Reply> {
    const std::string_view name = request.argument("model");
    ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served,
                          service.Find(name.substr(name.rfind('/') + 1), ""));
    return ModelEntry(served->name);
  };
  Routes added = {
      {.method = "POST",
       .path = "/v1/embeddings",
       .handle =
           [&service](Exchange exchange) {
             HttpCall::Start(
                 std::make_unique<EmbeddingCall>(std::move(exchange)), service);
           },
       .refusals = service.unknown()},
      JsonRoute("GET", "/v1/models",
                [&service](const Request&, JsonObject) {
                  std::set<std::string> names;
                  for (const ServedModelPtr& served : service.All())
                    names.insert(served->name);
                  Reply list = {{"object", "list"}, {"data", Reply::array()}};
                  for (const std::string& name : names)
                    list["data"].push_back(ModelEntry(name));
                  return list;
                }),
      JsonRoute("GET", "/v1/models/{model}", describe),
      JsonRoute("GET", "/v1/models/{owner}/{model}", describe)};
  for (Route& route : added) {
    route.describe_error = DescribeAsOpenAi;
    routes.push_back(std::move(route));
  }
}

}  // namespace tensord::http
