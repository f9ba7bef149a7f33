// What OpenAI's and Cohere's routes share: lists of texts go to a hub folder.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_TEXT_CALL_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_TEXT_CALL_H_

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/frontends/http/api/http_call.h"
#include "server/frontends/http/api/json_reader.h"

namespace tensord::http {

class TextCall : public HttpCall {
 public:
  using HttpCall::HttpCall;

  absl::Status CheckElements(int, const TensorType&) final {
    return absl::InternalError("a text has no numbers");
  }
  absl::StatusOr<int64_t> CheckStrings(int input, int64_t /*count*/) final {
    return SizeOfStrings(texts_[input]);
  }
  absl::Status ReadElements(int input, const TensorType& /*type*/,
                            std::byte* out) const final {
    WriteStrings(texts_[input], out);
    return absl::OkStatus();
  }
  void ReleaseMessage() final { json_.reset(); }

 protected:
  // The body, which lasts until ReleaseMessage().
  absl::StatusOr<JsonObject> ParseBody();

  // Reads `model`, `truncate` and `prompt_name`. The model must take text and
  // give `output`, or else the error says that it is not `kind`. If none is
  // named, it is the only such one. Returns that output's width, or
  // Port::kAnyLength.
  absl::StatusOr<int64_t> Address(const InferenceService& service,
                                  JsonObject body, std::string_view output,
                                  std::string_view kind, InferRequest& request);

  // At most twice.
  void AddInput(std::string_view name, std::vector<std::string_view> texts,
                InferRequest& request);

  // Fails unless `output` has a row for each of so many texts, as an ensemble's
  // need not.
  static absl::StatusOr<int64_t> RowWidth(const InferResponse::Output& output,
                                          int64_t rows);

  // As the caller named it.
  const std::string& model() const { return asked_; }

 private:
  std::optional<JsonDocument> json_;
  std::string asked_;
  std::string served_;
  std::string prompt_name_;
  std::array<std::vector<std::string_view>, 2> texts_;
  std::array<int64_t, 2> counts_ = {};
};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_TEXT_CALL_H_
