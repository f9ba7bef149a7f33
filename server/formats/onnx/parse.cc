#include "server/formats/onnx/parse.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "absl/status/status_macros.h"
#include "google/protobuf/io/coded_stream.h"
#include "onnx/defs/parser.h"
#include "server/formats/common/errors.h"

namespace tensord::formats::onnx_format {
namespace {

int Depth(const onnx::GraphProto& graph) {
  int below = 0;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) below = std::max(below, Depth(attribute.g()));
    }
  }
  return 1 + below;
}

absl::Status CheckDepth(const onnx::ModelProto& model) {
  if (Depth(model.graph()) <= kMaxDepth) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("graphs are nested deeper than the limit of ", kMaxDepth));
}

// Protobuf does not say why it fails, but the outermost fields tell much.
absl::Status Diagnose(std::string_view bytes) {
  constexpr uint32_t kVarint = 0, kDelimited = 2, kVersionTag = 8;

  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3") {
    return Invalid("the file is a TFLite model; name it model.tflite");
  }
  if (bytes[0] != kVersionTag) {
    return Invalid("the file is not an ONNX model: it starts with ",
                   Quote(bytes.substr(0, 16)));
  }
  google::protobuf::io::CodedInputStream fields(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(bytes.size()));
  while (const uint32_t tag = fields.ReadTag()) {
    const uint32_t kind = tag & 7;
    if (kind != kVarint && kind != kDelimited) break;
    uint64_t number = 0;
    if (!fields.ReadVarint64(&number) ||
        (kind == kDelimited &&
         (number > bytes.size() || !fields.Skip(static_cast<int>(number))))) {
      return Invalid("the file is truncated: it ends inside a field, after ",
                     bytes.size(), " bytes");
    }
  }
  return Invalid("the file is malformed: it does not parse as an ONNX model");
}

// ONNX's parser recurses at each bracket, without a limit.
absl::Status CheckBrackets(std::string_view text) {
  constexpr int kMaxBrackets = 4 * kMaxDepth;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\';
    } else if (c == ')' || c == '}') {
      depth = std::max(depth - 1, 0);
    } else if ((c == '(' || c == '{') && ++depth > kMaxBrackets) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "brackets are nested deeper than the limit of ", kMaxBrackets));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SkippedFields> ParseBinary(const InputFile& file,
                                          onnx::ModelProto& model) {
  absl::StatusOr<SkippedFields> skipped = ParseWithoutElements(file, model);
  if (!skipped.ok() && !absl::IsDataLoss(skipped.status())) return skipped;
  // Nesting may be why it failed, and shows in what has been parsed.
  ABSL_RETURN_IF_ERROR(CheckDepth(model));
  if (skipped.ok() && file.size() > 0) return skipped;
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, file.ReadAll());
  return Diagnose(bytes);
}

absl::Status ParseText(std::string text, onnx::ModelProto& model) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    return Invalid("the file is binary or UTF-16; ONNX text must be UTF-8");
  }
  ABSL_RETURN_IF_ERROR(CheckBrackets(text));

  onnx::OnnxParser parser(text.c_str());
  const auto malformed = [&](std::string_view why) {
    return Invalid("the text is malformed ", parser.GetCurrentPos(), ": ", why);
  };
  try {
    if (const auto status = parser.Parse(model); !status.IsOK()) {
      if (parser.EndOfInput()) return malformed("it ends too soon");
      // The lines before the last repeat the position and quote the text.
      const std::string& message = status.ErrorMessage();
      return malformed(Printable(message.substr(message.rfind('\n') + 1), 200));
    }
  } catch (const std::out_of_range&) {
    return malformed("a number is out of range");
  } catch (const std::exception& error) {
    return malformed(absl::StrCat("bad value (", Printable(error.what()), ")"));
  }
  return CheckDepth(model);
}

}  // namespace tensord::formats::onnx_format
