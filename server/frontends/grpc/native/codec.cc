#include "server/frontends/grpc/native/codec.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/scalar.h"
#include "server/formats/steps/steps.h"
#include "server/frontends/common/failures.h"
#include "server/frontends/grpc/transport/exchange.h"
#include "tensord/v1/tensord.pb.h"
#include "utf8_validity.h"

namespace tensord::rpc::native {
namespace {

using wire::Field;
using wire::View;

static_assert(static_cast<int>(StepsKind::kPad) == v1::Step::kPadFieldNumber &&
              static_cast<int>(StepsKind::kPool) == v1::Step::kPoolFieldNumber);

absl::Status DecodeInput(View tensor, wire::HeaderAllowance& allowance,
                         Request& request) {
  std::string header;
  ABSL_RETURN_IF_ERROR(ForEachField(tensor, [&](const Field& field) {
    if (field.number == v1::Tensor::kValuesFieldNumber) {
      return request.values.Append(field, allowance);
    }
    if (!field.IsBytes(v1::Tensor::kDataFieldNumber)) {
      return allowance.Keep(field.whole, header);
    }
    request.data = wire::Elements::Raw(field.payload);
    return allowance.SpendOnTag(field);
  }));
  wire::AppendFieldStart(v1::RunRequest::kInputFieldNumber, header.size(),
                         request.recipe);
  request.recipe += header;
  return absl::OkStatus();
}

StepsKind KindOf(View step) {
  const uint64_t number = step.TakeVarint().value_or(0) >> 3;
  return number <= v1::Step::kPoolFieldNumber ? static_cast<StepsKind>(number)
                                              : StepsKind::kUnknown;
}

absl::Status AddValues(const TensorType& type, const std::byte* data,
                       v1::Tensor& tensor) {
  const int64_t count = type.elements();
  tensor.mutable_values()->Reserve(static_cast<int>(count));
  for (int64_t i = 0; i < count; ++i) {
    const Scalar element = LoadScalar(type.dtype, data + i * Width(type.dtype));
    const double value = ToDouble(element);
    const auto differs = [&](auto exact) {
      return static_cast<long double>(exact) != value;
    };
    if (IsInteger(type.dtype) && std::visit(differs, element)) {
      return absl::InvalidArgumentError(
          absl::StrCat("return_values: a double cannot hold ",
                       ToString(element), " at index ", i, " exactly"));
    }
    tensor.add_values(type.dtype == DType::kBool ? value != 0 : value);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Request::CheckElements(const TensorType& type) const {
  if (!data.empty() && !values.empty()) {
    return absl::InvalidArgumentError(
        "input: has both data and values, but takes only one");
  }
  ABSL_RETURN_IF_ERROR((values.empty() ? data : values).CheckCount(type))
          .SetPrepend()
      << (values.empty() ? "input.data: " : "input.values: ");
  return absl::OkStatus();
}

absl::Status Request::ReadElements(const TensorType& type,
                                   std::byte* out) const {
  if (values.empty()) return data.Read(type, out);
  ABSL_RETURN_IF_ERROR(values.Read(type, out)).SetPrepend() << "input.values: ";
  return absl::OkStatus();
}

absl::Status Decode(View message, wire::HeaderAllowance& allowance,
                    Request& request) {
  int steps = 0;
  return ForEachField(message, [&](const Field& field) -> absl::Status {
    if (field.IsBytes(v1::RunRequest::kInputFieldNumber)) {
      ABSL_RETURN_IF_ERROR(allowance.SpendOnTag(field));
      return DecodeInput(field.payload, allowance, request);
    }
    if (field.IsBytes(v1::RunRequest::kIdFieldNumber)) {
      std::string id;
      ABSL_RETURN_IF_ERROR(allowance.SpendOnTag(field));
      ABSL_RETURN_IF_ERROR(allowance.Keep(field.payload, id));
      if (!utf8_range::IsStructurallyValid(id)) {
        return absl::InvalidArgumentError("id: is not UTF-8");
      }
      request.id = std::move(id);
      return absl::OkStatus();
    }
    if (field.number == v1::RunRequest::kReturnValuesFieldNumber &&
        field.type == wire::Type::kVarint) {
      request.return_values = View(field.payload).TakeVarint() != 0;
      return allowance.Spend(field.whole.size());
    }
    if (field.IsBytes(v1::RunRequest::kStepsFieldNumber)) {
      request.kind = ++steps == 1 ? KindOf(field.payload) : StepsKind::kChain;
    }
    return allowance.Keep(field.whole, request.recipe);
  });
}

absl::StatusOr<std::vector<View>> SplitBatch(View message) {
  std::vector<View> members;
  wire::HeaderAllowance unknown;
  ABSL_RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
    if (!field.IsBytes(v1::RunBatchRequest::kRequestsFieldNumber)) {
      return unknown.Spend(field.whole.size());
    }
    if (members.size() == kMaxBatchRequests) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "requests: there are more than the limit of ", kMaxBatchRequests));
    }
    members.push_back(field.payload);
    return absl::OkStatus();
  }));
  return members;
}

int64_t ExtraBytes(const Request& request, const TensorType& output) {
  return std::ssize(request.id) +
         (request.return_values ? output.elements() * int64_t{sizeof(double)}
                                : 0);
}

absl::StatusOr<wire::Writer> EncodeResult(const Request& request,
                                          Result result) {
  Tensor& output = result.outputs[0];
  v1::Tensor header;
  Describe(output.type(), header);
  if (request.return_values) {
    ABSL_RETURN_IF_ERROR(AddValues(output.type(), output.data(), header));
  }
  wire::Writer tensor(header);
  if (!request.return_values) {
    tensor.Add(v1::Tensor::kDataFieldNumber, std::move(output).Release());
  }

  v1::Stats stats;
  stats.set_queue_ns(
      std::chrono::nanoseconds(result.timeline.total(Timeline::kQueue))
          .count());
  stats.set_compute_ns(
      std::chrono::nanoseconds(result.timeline.total(Timeline::kCompute))
          .count());
  stats.set_batch_size(result.dispatch.size);

  wire::Writer response;
  response.Hold(std::move(result.extra));
  if (!request.id.empty()) {
    response.Add(v1::RunResponse::kIdFieldNumber, request.id);
  }
  response.Add(v1::RunResponse::kStatsFieldNumber, wire::Writer(stats));
  response.Add(v1::RunResponse::kOutputFieldNumber, std::move(tensor));
  return response;
}

wire::Writer EncodeError(std::string_view id, const absl::Status& error) {
  v1::RunResponse response;
  response.set_id(id);
  response.mutable_error()->set_code(error.raw_code());
  response.mutable_error()->set_message(error.message());
  if (absl::IsUnavailable(error)) {
    response.mutable_error()->set_retry_after_ms(RetryAfterMs());
  }
  return wire::Writer(response);
}

wire::Writer EncodeStages(absl::Span<const StageReport> stages) {
  v1::ExplainResponse response;
  for (const StageReport& stage : stages) {
    v1::Tensor result;
    Describe(stage.result, result);
    v1::ExplainResponse::Stage& entry = *response.add_stages();
    entry.set_implementation(stage.implementation);
    entry.set_dtype(result.dtype());
    *entry.mutable_shape() = result.shape();
  }
  return wire::Writer(response);
}

}  // namespace tensord::rpc::native
