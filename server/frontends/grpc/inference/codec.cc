#include "server/frontends/grpc/inference/codec.h"

#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/formats/common/model.h"
#include "server/frontends/grpc/wire/writer.h"
#include "server/runtime/strings.h"
#include "server/serving/inference/datatype.h"

namespace tensord::rpc::oip {
namespace {

using ::inference::InferTensorContents;
using ::inference::ModelInferRequest;
using wire::Field;
using enum wire::Elements::Encoding;

// How `contents` carries an element type.
struct Carrier {
  int contents_field;  // 0 if it has none.
  wire::Elements::Encoding encoding;
};

// In the order of DType.
constexpr Carrier kCarriers[] = {
    {InferTensorContents::kBoolContentsFieldNumber, kUnsigned},
    {InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {InferTensorContents::kUint64ContentsFieldNumber, kUnsigned},
    {InferTensorContents::kIntContentsFieldNumber, kSigned},
    {InferTensorContents::kIntContentsFieldNumber, kSigned},
    {InferTensorContents::kIntContentsFieldNumber, kSigned},
    {InferTensorContents::kInt64ContentsFieldNumber, kSigned},
    {0, kRaw},
    {InferTensorContents::kFp32ContentsFieldNumber, kFloat},
    {InferTensorContents::kFp64ContentsFieldNumber, kDouble},
    {0, kRaw},
};

absl::Status CheckRoom(std::string_view field, size_t count) {
  if (count < kMaxPorts) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(field, ": there are more than the limit of ", kMaxPorts));
}

absl::Status DecodeInput(wire::View input, wire::HeaderAllowance& allowance,
                         Request::Contents& contents, std::string& header) {
  std::string kept;
  ABSL_RETURN_IF_ERROR(ForEachField(input, [&](const Field& field) {
    if (!field.IsBytes(
            ModelInferRequest::InferInputTensor::kContentsFieldNumber)) {
      return allowance.Keep(field.whole, kept);
    }
    if (!field.payload.empty()) contents.push_back(field.payload);
    return allowance.SpendOnTag(field);
  }));
  wire::AppendFieldStart(ModelInferRequest::kInputsFieldNumber, kept.size(),
                         header);
  header += kept;
  return absl::OkStatus();
}

}  // namespace

absl::Status Decode(wire::View message, wire::HeaderAllowance& allowance,
                    Request& request) {
  std::string header;
  size_t outputs = 0;
  absl::Status status =
      ForEachField(message, [&](const Field& field) -> absl::Status {
        if (field.IsBytes(ModelInferRequest::kRawInputContentsFieldNumber)) {
          ABSL_RETURN_IF_ERROR(
              CheckRoom("raw_input_contents", request.raw_inputs.size()));
          request.raw_inputs.push_back(field.payload);
          return absl::OkStatus();
        }
        if (field.IsBytes(ModelInferRequest::kInputsFieldNumber)) {
          ABSL_RETURN_IF_ERROR(CheckRoom("inputs", request.contents.size()));
          return DecodeInput(field.payload, allowance,
                             request.contents.emplace_back(), header);
        }
        if (field.IsBytes(ModelInferRequest::kOutputsFieldNumber)) {
          ABSL_RETURN_IF_ERROR(CheckRoom("outputs", outputs++));
        }
        return allowance.Keep(field.whole, header);
      });
  // Parsed even after an error, whose reply on a stream needs the id.
  if (request.header.ParseFromString(header)) return status;
  request.header.Clear();
  return wire::Malformed();
}

absl::StatusOr<wire::Elements> DecodeContents(
    const Request::Contents& contents, DType dtype,
    wire::HeaderAllowance& allowance) {
  const Carrier& carrier = kCarriers[static_cast<int>(dtype)];
  wire::Elements elements(carrier.encoding);
  for (const wire::View& message : contents) {
    ABSL_RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (field.number == carrier.contents_field) {
        return elements.Append(field, allowance);
      }
      const auto* const wanted =
          InferTensorContents::descriptor()->FindFieldByNumber(
              carrier.contents_field);
      return absl::InvalidArgumentError(
          absl::StrCat(ProtocolName(dtype), " elements belong in ",
                       wanted ? wanted->name() : "raw_input_contents"));
    }));
  }
  return elements;
}

absl::StatusOr<int64_t> MeasureStrings(const Request::Contents& contents,
                                       int64_t count) {
  int64_t found = 0;
  int64_t bytes = 0;
  for (const wire::View& message : contents) {
    ABSL_RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (!field.IsBytes(InferTensorContents::kBytesContentsFieldNumber))
        return Invalid("BYTES elements belong in bytes_contents");
      if (++found > count)
        return Invalid("holds more than the ", count,
                       " strings that its shape takes");
      bytes += kLengthBytes + std::ssize(field.payload);
      return absl::OkStatus();
    }));
  }
  if (found < count)
    return Invalid("holds ", found, " strings, but its shape takes ", count);
  return bytes;
}

absl::Status CopyStrings(const Request::Contents& contents, std::byte* out) {
  for (const wire::View& message : contents) {
    ABSL_RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      out = WriteLength(field.payload.size(), out);
      field.payload.CopyTo(out);
      out += field.payload.size();
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace tensord::rpc::oip
