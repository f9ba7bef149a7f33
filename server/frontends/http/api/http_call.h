// What every route that runs a model shares.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_HTTP_CALL_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_HTTP_CALL_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/frontends/http/transport/route.h"
#include "server/serving/inference/service.h"

namespace tensord::http {

class HttpCall : public InferCall {
 public:
  explicit HttpCall(Exchange exchange) : exchange_(std::move(exchange)) {}

  // Reads the request, and hands it to `service`.
  static void Start(std::unique_ptr<HttpCall> call,
                    const InferenceService& service);

  const Cancellation& cancellation() const final {
    return exchange_.cancellation();
  }
  Clock::duration age() const final { return exchange_.age(); }
  absl::Status CheckReplySize(int64_t /*bytes*/) const final {
    return absl::OkStatus();
  }

  // Left to Finish(), since writing the reply may yet fail.
  void Count(RequestMetrics& metrics, const absl::Status& /*outcome*/,
             const Timeline& timeline) final {
    metrics_ = &metrics;
    timeline_ = timeline;
  }
  void Finish(absl::StatusOr<InferResponse> response) final;

 protected:
  // After an error, `request` holds as much as was read.
  virtual absl::Status Read(const InferenceService& service,
                            InferRequest& request) = 0;
  virtual absl::StatusOr<Response> Write(InferResponse& response) = 0;

  virtual std::string_view id() const { return ""; }

  Request& http() { return exchange_.request(); }
  MemoryBudget& budget() const { return exchange_.memory().budget; }

  // One with room for so much text.
  absl::StatusOr<Response> ResponseFor(int64_t bytes) const;

 private:
  Exchange exchange_;
  std::string_view model_;
  RequestMetrics* metrics_ = nullptr;
  Timeline timeline_;
};

// As server/runtime/strings.h lays them out.
int64_t SizeOfStrings(absl::Span<const std::string_view> strings);
void WriteStrings(absl::Span<const std::string_view> strings, std::byte* out);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_HTTP_CALL_H_
