#include "server/frontends/http/api/http_call.h"

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/runtime/strings.h"

namespace tensord::http {

void HttpCall::Start(std::unique_ptr<HttpCall> call,
                     const InferenceService& service) {
  InferRequest request;
  absl::Status why = call->Read(service, request);
  call->model_ = request.model;
  if (!why.ok()) {
    return service.Refuse(std::move(request), std::move(call), std::move(why));
  }
  // This thread has other clients to serve.
  service.Infer(std::move(request), std::move(call), /*pipelined=*/true);
}

void HttpCall::Finish(absl::StatusOr<InferResponse> response) {
  absl::StatusOr<Response> reply =
      response.ok() ? Write(*response) : response.status();
  response = Cancelled();  // The client may take the reply for a sign of room.
  ReleaseMessage();
  if (metrics_ != nullptr) metrics_->Finished(reply.status().code(), age());
  exchange_.Report(model_, id(), reply.status(), timeline_);
  if (reply.ok()) return exchange_.Reply(*std::move(reply));

  exchange_.Fail(reply.status());
}

absl::StatusOr<Response> HttpCall::ResponseFor(int64_t bytes) const {
  Response response;
  ABSL_ASSIGN_OR_RETURN(response.held, budget().Reserve(bytes),
                        _.SetPrepend() << "the reply, as JSON: ");
  response.text.reserve(bytes);
  return response;
}

int64_t SizeOfStrings(absl::Span<const std::string_view> strings) {
  int64_t bytes = 0;
  for (const std::string_view text : strings)
    bytes += kLengthBytes + std::ssize(text);
  return bytes;
}

void WriteStrings(absl::Span<const std::string_view> strings, std::byte* out) {
  for (const std::string_view text : strings) out = WriteString(text, out);
}

}  // namespace tensord::http
