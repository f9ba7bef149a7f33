#include "server/formats/onnx/split_parser.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace tensord::formats::onnx_format {
namespace {

namespace protobuf = google::protobuf;

// A smaller field is not worth a read of its own.
constexpr int64_t kLargeFieldBytes = 4 << 10;

// A run of small fields is parsed once it is this long.
constexpr int64_t kRunBytes = 1 << 20;

// Walking is slower than parsing, so Protobuf gets all that follows this many.
constexpr int64_t kMaxWalkedFields = 1 << 20;

// Of messages within messages. It is Protobuf's own limit.
constexpr int kMaxMessageDepth = 100;

// Ends early once what has been parsed from it takes too much memory.
class MeteredStream final : public protobuf::io::ZeroCopyInputStream {
 public:
  MeteredStream(std::string_view bytes, const protobuf::Arena& arena)
      : stream_(bytes.data(), static_cast<int>(bytes.size()), 64 << 10),
        arena_(arena) {}

  bool exhausted() const { return arena_.SpaceAllocated() > kMaxParsedBytes; }

  bool Next(const void** data, int* size) override {
    return !exhausted() && stream_.Next(data, size);
  }
  void BackUp(int count) override { stream_.BackUp(count); }
  bool Skip(int count) override { return stream_.Skip(count); }
  int64_t ByteCount() const override { return stream_.ByteCount(); }

 private:
  protobuf::io::ArrayInputStream stream_;
  const protobuf::Arena& arena_;
};

struct WireField {
  int number;
  FileRange payload;  // What follows its tag and any length.
};

class SplitParser {
 public:
  explicit SplitParser(const InputFile& file) : file_(file) {}

  template <typename Message>
  absl::Status Parse(FileRange range, Message& message, int depth) {
    if (depth > kMaxMessageDepth) return absl::DataLossError("too deep");
    int64_t parsed = range.offset;
    const auto parse_until = [&](int64_t end) {
      const int64_t begin = std::exchange(parsed, end);
      return Merge({begin, end - begin}, message);
    };
    for (int64_t at = range.offset; at < range.end();) {
      const std::optional<WireField> field = ReadField({at, range.end() - at});
      if (!field) break;  // Protobuf has the last word on the rest.
      const bool large = field->payload.size >= kLargeFieldBytes;
      if (large || at - parsed >= kRunBytes) {
        ABSL_RETURN_IF_ERROR(parse_until(at));
      }
      at = field->payload.end();
      if (!large) continue;
      if (const auto entered = Enter(*field, message, depth + 1)) {
        ABSL_RETURN_IF_ERROR(*entered);
        parsed = at;
      }
    }
    return parse_until(range.end());
  }

  SkippedFields& skipped() { return skipped_; }

 private:
  // Nothing if the field leads to no tensor's elements.
  using Entered = std::optional<absl::Status>;

  Entered Enter(WireField field, onnx::ModelProto& model, int depth) {
    if (field.number != onnx::ModelProto::kGraphFieldNumber) return {};
    return Parse(field.payload, *model.mutable_graph(), depth);
  }

  Entered Enter(WireField field, onnx::GraphProto& graph, int depth) {
    if (field.number == onnx::GraphProto::kNodeFieldNumber) {
      return Parse(field.payload, *graph.add_node(), depth);
    }
    if (field.number != onnx::GraphProto::kInitializerFieldNumber) return {};
    return Parse(field.payload, *graph.add_initializer(), depth);
  }

  Entered Enter(WireField field, onnx::NodeProto& node, int depth) {
    if (field.number != onnx::NodeProto::kAttributeFieldNumber) return {};
    return Parse(field.payload, *node.add_attribute(), depth);
  }

  Entered Enter(WireField field, onnx::AttributeProto& attribute, int depth) {
    if (field.number == onnx::AttributeProto::kGFieldNumber) {
      return Parse(field.payload, *attribute.mutable_g(), depth);
    }
    if (field.number != onnx::AttributeProto::kTFieldNumber) return {};
    return Parse(field.payload, *attribute.mutable_t(), depth);
  }

  Entered Enter(WireField field, onnx::TensorProto& tensor, int /*depth*/) {
    if (field.number != onnx::TensorProto::kRawDataFieldNumber &&
        field.number != onnx::TensorProto::kFloatDataFieldNumber &&
        field.number != onnx::TensorProto::kDoubleDataFieldNumber) {
      return {};
    }
    skipped_[{&tensor, field.number}] = field.payload;
    return absl::OkStatus();
  }

  // The field at the start of `range`, unless it is a group or is malformed.
  std::optional<WireField> ReadField(FileRange range) {
    enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

    if (++walked_ > kMaxWalkedFields) return std::nullopt;
    std::array<char, 15> head;  // A tag and a varint.
    const auto bytes = absl::MakeSpan(head).subspan(0, range.size);
    if (!file_.Read(range.offset, bytes).ok()) return std::nullopt;
    protobuf::io::CodedInputStream in(
        reinterpret_cast<const uint8_t*>(bytes.data()),
        static_cast<int>(bytes.size()));
    const uint32_t tag = in.ReadTag();
    const uint32_t type = tag & 7;
    uint64_t size = 0;
    if (type == kFixed64 || type == kFixed32) {
      size = type == kFixed64 ? 8 : 4;
    } else if ((type != kVarint && type != kDelimited) ||
               !in.ReadVarint64(&size)) {
      return std::nullopt;
    }
    if (type == kVarint) size = 0;
    const int64_t header = in.CurrentPosition();
    if (tag == 0 || size > range.size - header) return std::nullopt;
    return WireField{static_cast<int>(tag >> 3),
                     {range.offset + header, static_cast<int64_t>(size)}};
  }

  absl::Status Merge(FileRange run, protobuf::MessageLite& message) const {
    std::string bytes(run.size, '\0');
    ABSL_RETURN_IF_ERROR(file_.Read(run.offset, absl::MakeSpan(bytes)));
    MeteredStream stream(bytes, *message.GetArena());
    const bool parsed = message.MergeFromBoundedZeroCopyStream(
        &stream, static_cast<int>(run.size));
    if (stream.exhausted()) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the graph takes over the limit of ", kMaxParsedBytes,
                       " bytes of memory, without its tensors' raw data"));
    }
    return parsed ? absl::OkStatus() : absl::DataLossError("malformed");
  }

  const InputFile& file_;
  SkippedFields skipped_;
  int64_t walked_ = 0;
};

}  // namespace

absl::StatusOr<SkippedFields> ParseWithoutElements(const InputFile& file,
                                                   onnx::ModelProto& model) {
  SplitParser parser(file);
  ABSL_RETURN_IF_ERROR(parser.Parse({0, file.size()}, model, 0));
  return std::move(parser.skipped());
}

}  // namespace tensord::formats::onnx_format
