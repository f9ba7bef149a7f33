#include "server/serving/repository/config.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace tensord {
namespace {

namespace io = ::google::protobuf::io;

constexpr uintmax_t kMaxConfigBytes = 1 << 20;
constexpr int kMaxConfigDepth = 32;

struct Complaints final : io::ErrorCollector {
  void RecordError(int line, io::ColumnNumber,
                   std::string_view message) override {
    status.Update(absl::InvalidArgumentError(
        absl::StrCat("config.pbtxt, line ", line + 1, ": ", Quote(message))));
  }

  // Reads: Message type "inference.ModelConfig" has no field named "x".
  void RecordWarning(int, io::ColumnNumber, std::string_view message) override {
    const std::vector<std::string> parts = absl::StrSplit(message, '"');
    if (parts.size() == 5) unknown_fields.insert(parts[3]);
  }

  absl::Status status;
  std::set<std::string> unknown_fields;
};

// Protobuf can skip an unknown list only after a colon, and Triton's configs
// leave that out: "instance_group [ { count: 2 } ]".
std::string WithColonsBeforeLists(std::string_view text,
                                  Complaints& complaints) {
  io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  io::Tokenizer tokens(&input, &complaints);
  tokens.set_comment_style(io::Tokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  std::string result;
  for (int line = 0; tokens.Next(); line = tokens.current().line) {
    const io::Tokenizer::Token& token = tokens.current();
    result.append(token.line - line, '\n');
    const bool starts_list =
        token.text == "[" &&
        tokens.previous().type == io::Tokenizer::TYPE_IDENTIFIER;
    absl::StrAppend(&result, starts_list ? ":" : " ", token.text);
  }
  return result;
}

}  // namespace

absl::StatusOr<Config> ReadConfig(const std::filesystem::path& file) {
  Config config;
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return config;
  if (std::filesystem::file_size(file, error) > kMaxConfigBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "config.pbtxt: it is over the limit of ", kMaxConfigBytes, " bytes"));
  }
  std::ifstream in(file, std::ios::binary);
  if (!in) return absl::ErrnoToStatus(errno, "config.pbtxt: cannot read it");
  const std::string text(std::istreambuf_iterator<char>(in), {});
  if (text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        "config.pbtxt: it has zero bytes, as UTF-16 does; save it as UTF-8");
  }

  Complaints complaints;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxConfigDepth);
  parser.RecordErrorsTo(&complaints);
  if (!parser.ParseFromString(
          WithColonsBeforeLists(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                                complaints),
          &config.fields)) {
    complaints.RecordError(0, 0, "it is not a ModelConfig");
  }
  if (!complaints.status.ok()) return complaints.status;
  config.ignored = std::move(complaints.unknown_fields);
  if (config.fields.has_dynamic_batching()) {
    config.ignored.insert("dynamic_batching");
  }
  // The file's extension says how a model is read, and tensord runs them all.
  if (!config.fields.platform().empty()) config.ignored.insert("platform");
  if (!config.fields.backend().empty()) config.ignored.insert("backend");
  return config;
}

std::vector<int64_t> ChooseVersions(const Config& config,
                                    std::vector<int64_t> versions) {
  const inference::ModelVersionPolicy& policy = config.fields.version_policy();
  if (policy.has_specific()) {
    std::erase_if(versions, [&](int64_t version) {
      return !std::ranges::count(policy.specific().versions(), version);
    });
  } else if (!policy.has_all()) {
    const size_t count = std::max(policy.latest().num_versions(), 1U);
    versions.erase(versions.begin(),
                   versions.end() - std::min(count, versions.size()));
  }
  return versions;
}

std::optional<DType> FromConfigType(inference::DataType type) {
  if (type == inference::TYPE_BF16) return DType::kBfloat16;
  if (type < inference::TYPE_BOOL || type > inference::TYPE_FP64)
    return std::nullopt;
  return static_cast<DType>(type - 1);
}

inference::DataType ToConfigType(const Port& port) {
  if (port.is_strings()) return inference::TYPE_STRING;
  const DType dtype = port.dtype;
  // They are in the same order, but that TYPE_STRING comes before TYPE_BF16.
  static_assert(static_cast<int>(DType::kFloat64) + 1 == inference::TYPE_FP64);
  if (dtype == DType::kBfloat16) return inference::TYPE_BF16;
  return static_cast<inference::DataType>(static_cast<int>(dtype) + 1);
}

}  // namespace tensord
