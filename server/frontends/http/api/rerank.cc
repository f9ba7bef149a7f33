#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/scalar.h"
#include "server/frontends/http/api/routes.h"
#include "server/frontends/http/api/text_call.h"
#include "server/runtime/strings.h"

namespace tensord::http {
namespace {

// Cohere's clients read "message".
std::string DescribeAsCohere(const absl::Status& why) {
  const std::string text = JsonString(why.message());
  return absl::StrCat(R"({"message":)", text, R"(,"error":)", text, "}");
}

absl::StatusOr<std::vector<std::string_view>> ReadDocuments(JsonObject body) {
  ABSL_ASSIGN_OR_RETURN(const JsonArray list,
                        Required<JsonArray>(body, "documents"));
  if (list.size() == 0)
    return Invalid("documents: is an empty list, but needs a text");
  ABSL_RETURN_IF_ERROR(CheckLimit("documents", list.size(), kMaxStrings));
  std::vector<std::string_view> texts;
  for (const Json document : list) {
    std::string_view text;
    if (document.get(text) != simdjson::SUCCESS &&
        document["text"].get(text) != simdjson::SUCCESS) {
      return Invalid("documents: element ", texts.size(),
                     R"(: must be a string, or {"text": STRING})");
    }
    texts.push_back(text);
  }
  return texts;
}

absl::StatusOr<std::optional<int64_t>> Positive(JsonObject body,
                                                std::string_view key) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> number,
                        Optional<int64_t>(body, key));
  if (number && *number < 1)
    return Invalid(key, ": is ", *number, ", but must be at least 1");
  return number;
}

absl::Status CheckRerankSettings(JsonObject body) {
  ABSL_RETURN_IF_ERROR(CheckKeys(
      body, {"model", "query", "documents", "top_n", "return_documents",
             "rank_fields", "max_chunks_per_doc", "max_tokens_per_doc",
             "priority", "truncate", "prompt_name"}));
  ABSL_ASSIGN_OR_RETURN(const auto chunks,
                        Positive(body, "max_chunks_per_doc"));
  if (chunks > 1)
    return Invalid(
        "max_chunks_per_doc: must be 1, since a long document is cut and not "
        "split");
  ABSL_ASSIGN_OR_RETURN(const auto fields,
                        Optional<JsonArray>(body, "rank_fields"));
  if (fields && simdjson::minify(*fields) != R"(["text"])")
    return Invalid(R"(rank_fields: must be ["text"])");
  return absl::OkStatus();
}

absl::Status CheckRerankerWidth(int64_t labels) {
  return labels == 1 || labels == 2
             ? absl::OkStatus()
             : Invalid("model: it has ", labels,
                       " labels, but a reranker has 1 or 2");
}

class RerankCall final : public TextCall {
 public:
  using TextCall::TextCall;

 private:
  absl::Status Read(const InferenceService& service,
                    InferRequest& request) override {
    ABSL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody());
    ABSL_ASSIGN_OR_RETURN(const int64_t labels, Address(service, body, "logits",
                                                        "rerankers", request));
    if (labels != Port::kAnyLength) {
      ABSL_RETURN_IF_ERROR(CheckRerankerWidth(labels));
    }
    ABSL_RETURN_IF_ERROR(CheckRerankSettings(body));
    ABSL_ASSIGN_OR_RETURN(const auto query,
                          Required<std::string_view>(body, "query"));
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string_view> documents,
                          ReadDocuments(body));
    ABSL_ASSIGN_OR_RETURN(top_, Positive(body, "top_n"));
    ABSL_ASSIGN_OR_RETURN(request.text.max_pair_tokens,
                          Positive(body, "max_tokens_per_doc"));
    ABSL_ASSIGN_OR_RETURN(const auto echoes,
                          Optional<bool>(body, "return_documents"));
    if (echoes == true) {
      for (const std::string_view document : documents) {
        echo_bytes_ += std::ssize(echoes_.emplace_back(absl::StrCat(
            R"(,"document":{"text":)", JsonString(document), "}")));
      }
      ABSL_ASSIGN_OR_RETURN(echo_memory_, budget().Reserve(echo_bytes_));
    }
    count_ = std::ssize(documents);
    AddInput("text", {query}, request);
    AddInput("text_pair", std::move(documents), request);
    return absl::OkStatus();
  }

  absl::StatusOr<Response> Write(InferResponse& response) override {
    ABSL_ASSIGN_OR_RETURN(const int64_t labels,
                          RowWidth(response.outputs[0], count_));
    ABSL_RETURN_IF_ERROR(CheckRerankerWidth(labels));
    const auto* const logits =
        reinterpret_cast<const float*>(response.outputs[0].elements.data.get());
    // A softmax over two labels is the sigmoid of their difference.
    const auto log_odds = [&](int64_t i) -> double {
      const double odds =
          labels == 1 ? logits[i] : logits[2 * i + 1] - logits[2 * i];
      return std::isnan(odds) ? -HUGE_VAL : odds;
    };
    std::vector<int64_t> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), log_odds);
    order.resize(std::min(count_, top_.value_or(count_)));

    ABSL_ASSIGN_OR_RETURN(
        Response reply,
        ResponseFor(2048 + 64 * std::ssize(order) + echo_bytes_));
    std::string& out = reply.text;
    out += R"({"results":[)";
    for (const int64_t i : order) {
      absl::StrAppend(&out, i == order[0] ? "" : ",", R"({"index":)", i,
                      R"(,"relevance_score":)",
                      ToString(Scalar(1 / (1 + std::exp(-log_odds(i))))),
                      echoes_.empty() ? "" : echoes_[i], "}");
    }
    absl::StrAppend(&out, R"(],"model":)", JsonString(model()),
                    R"(,"usage":{"total_tokens":)", response.tokens,
                    R"(},"meta":{"tokens":{"input_tokens":)", response.tokens,
                    "}}}");
    return reply;
  }

  int64_t count_ = 0;
  std::optional<int64_t> top_;
  std::vector<std::string> echoes_;  // For each document, if they are returned.
  int64_t echo_bytes_ = 0;
  Reservation echo_memory_;
};

}  // namespace

void AddRerankRoutes(const InferenceService& service, Routes& routes) {
  for (const char* path : {"/v1/rerank", "/v2/rerank"}) {
    routes.push_back(
        {.method = "POST",
         .path = path,
         .handle =
             [&service](Exchange exchange) {
               HttpCall::Start(
                   std::make_unique<RerankCall>(std::move(exchange)), service);
             },
         .refusals = service.unknown(),
         .describe_error = DescribeAsCohere});
  }
}

}  // namespace tensord::http
