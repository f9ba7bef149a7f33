#include "server/frontends/grpc/inference/codec.h"

#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/formats/common/model.h"
#include "server/frontends/grpc/wire/writer.h"

namespace tensord::rpc::oip {
namespace {

using ::inference::InferTensorContents;
using ::inference::ModelInferRequest;
using wire::Field;
using enum wire::Elements::Encoding;

struct Spelling {
  std::string_view name;
  int contents_field;  // 0 if it has none.
  wire::Elements::Encoding encoding;
};

// In the order of DType.
constexpr Spelling kSpellings[] = {
    {"BOOL", InferTensorContents::kBoolContentsFieldNumber, kUnsigned},
    {"UINT8", InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {"UINT16", InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {"UINT32", InferTensorContents::kUintContentsFieldNumber, kUnsigned},
    {"UINT64", InferTensorContents::kUint64ContentsFieldNumber, kUnsigned},
    {"INT8", InferTensorContents::kIntContentsFieldNumber, kSigned},
    {"INT16", InferTensorContents::kIntContentsFieldNumber, kSigned},
    {"INT32", InferTensorContents::kIntContentsFieldNumber, kSigned},
    {"INT64", InferTensorContents::kInt64ContentsFieldNumber, kSigned},
    {"FP16", 0, kRaw},
    {"FP32", InferTensorContents::kFp32ContentsFieldNumber, kFloat},
    {"FP64", InferTensorContents::kFp64ContentsFieldNumber, kDouble},
    {"BF16", 0, kRaw},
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

std::string_view ProtocolName(DType dtype) {
  return kSpellings[static_cast<int>(dtype)].name;
}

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
  const Spelling& spelling = kSpellings[static_cast<int>(dtype)];
  wire::Elements elements(spelling.encoding);
  for (const wire::View& message : contents) {
    ABSL_RETURN_IF_ERROR(ForEachField(message, [&](const Field& field) {
      if (field.number == spelling.contents_field) {
        return elements.Append(field, allowance);
      }
      const auto* const wanted =
          InferTensorContents::descriptor()->FindFieldByNumber(
              spelling.contents_field);
      return absl::InvalidArgumentError(
          absl::StrCat(spelling.name, " elements belong in ",
                       wanted ? wanted->name() : "raw_input_contents"));
    }));
  }
  return elements;
}

}  // namespace tensord::rpc::oip
