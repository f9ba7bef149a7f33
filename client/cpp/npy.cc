#include "client/cpp/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kZipMagic = "PK";

// Removes the header from the front of `file` and returns its text.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& file) {
  if (file.starts_with(kZipMagic)) {
    return Invalid("a .npz archive; save one of its arrays with np.save");
  }
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) {
    return Invalid("not a .npy file: it starts with ", Quote(file));
  }
  constexpr std::string_view kTruncated = "truncated in its .npy header";
  if (file.size() < kMagic.size() + 2) return Invalid(kTruncated);
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) {
    return Invalid(".npy format version ", version, " is not 1, 2 or 3");
  }
  file.remove_prefix(kMagic.size() + 2);

  uint32_t length = 0;
  const size_t width = version == 1 ? 2 : 4;
  if (file.size() < width) return Invalid(kTruncated);
  std::memcpy(&length, file.data(), width);
  if (file.size() - width < length) return Invalid(kTruncated);
  const std::string_view header = file.substr(width, length);
  file.remove_prefix(width + length);
  return header;
}

struct Header {
  std::string_view descr;
  bool fortran_order;
  Shape shape;
};

// Reads the Python dictionary that a header is.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    if (!Take("{")) return Expected("'{'");
    while (!Take("}")) {
      ABSL_ASSIGN_OR_RETURN(const std::string_view key, String());
      if (!Take(":")) return Expected("':'");
      if (key == "descr") {
        if (Take("[")) return Invalid("structured arrays are not supported");
        ABSL_ASSIGN_OR_RETURN(descr, String());
      } else if (key == "fortran_order") {
        fortran_order = Take("True");
        if (!*fortran_order && !Take("False")) return Expected("True or False");
      } else if (key == "shape") {
        ABSL_ASSIGN_OR_RETURN(shape, Tuple());
      } else {
        return Invalid("bad .npy header: unknown key ", Quote(key));
      }
      Take(",");
    }
    if (!descr || !fortran_order || !shape) {
      return Invalid("bad .npy header: needs descr, fortran_order and shape");
    }
    return Header{*descr, *fortran_order, *std::move(shape)};
  }

 private:
  // Skips spaces, then `token` if it is next.
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Expected(std::string_view what) const {
    return Invalid("bad .npy header: expected ", what, " at ",
                   Quote(absl::StripAsciiWhitespace(rest_)));
  }

  absl::StatusOr<std::string_view> String() {
    const bool single = Take("'");
    if (!single && !Take("\"")) return Expected("a string");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) return Expected("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::StatusOr<Shape> Tuple() {
    if (!Take("(")) return Expected("'('");
    Shape shape;
    while (!Take(")")) {
      if (shape.size() == kMaxRank) {
        return Invalid("the rank is above the limit of ", kMaxRank);
      }
      const auto [end, error] = std::from_chars(
          rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) return Expected("a length");
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long integers.
      if (!Take(",") && !rest_.starts_with(')')) return Expected("',' or ')'");
    }
    return shape;
  }

  std::string_view rest_;
};

std::string_view KindName(char kind) {
  switch (kind) {
    case 'O':
      return "Python objects";
    case 'S':
    case 'U':
      return "strings";
    case 'c':
      return "complex numbers";
    case 'M':
    case 'm':
      return "dates and durations";
    default:
      return "such elements";
  }
}

// `descr` is a byte order, a kind and a width, as in "<f4".
absl::StatusOr<DType> ParseDescr(std::string_view descr, NpyOptions options) {
  const std::string_view code =
      descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const std::optional<DType> dtype = FindDType([&](const DTypeInfo& info) {
    return code.size() == 2 && code[0] == info.kind &&
           code[1] == '0' + info.width;
  });
  if (!dtype) {
    return Invalid(KindName(code.empty() ? ' ' : code[0]), " (dtype ",
                   Quote(descr), ") are not supported");
  }
  if (dtype == DType::kBfloat16 && !options.opaque_is_bfloat16) {
    return Invalid("dtype ", Quote(descr),
                   " is two opaque bytes; if they are bfloat16, give that as "
                   "the dtype");
  }
  return *dtype;
}

void SwapBytes(absl::Span<char> elements, int width) {
  for (char* at = elements.begin(); at != elements.end(); at += width) {
    std::reverse(at, at + width);
  }
}

// Reorders elements that are stored with the first axis varying fastest.
std::string FromFortranOrder(std::string_view elements, Shape shape,
                             int width) {
  std::erase(shape, 1);  // They would only lengthen each carry.
  Shape strides, index(shape.size());
  for (int64_t stride = width; const int64_t length : shape) {
    strides.push_back(stride);
    stride *= length;
  }
  std::string result(elements.size(), '\0');
  const char* from = elements.data();
  for (size_t to = 0; to < result.size(); to += width) {
    std::memcpy(&result[to], from, width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        from += strides[axis];
        break;
      }
      from -= (shape[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string file, NpyOptions options) {
  const auto owner = std::make_shared<std::string>(std::move(file));
  std::string_view elements = *owner;
  ABSL_ASSIGN_OR_RETURN(const std::string_view text, TakeHeader(elements));
  ABSL_ASSIGN_OR_RETURN(const Header header, HeaderParser(text).Parse());
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseDescr(header.descr, options));

  const TensorType type = {dtype, header.shape};
  ABSL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type));
  if (size != elements.size()) {
    return Invalid(size > elements.size() ? "truncated" : "not just one array",
                   ": ", ToString(type), " takes ", size, " bytes, but ",
                   elements.size(), " follow the header");
  }
  const int width = Info(dtype).width;
  if (header.descr.starts_with('>')) {
    SwapBytes(absl::MakeSpan(*owner).last(size), width);
  }
  if (header.fortran_order) {
    return Tensor::FromBytes(type,
                             FromFortranOrder(elements, type.shape, width));
  }
  return Tensor::Share(type, elements, owner);
}

bool IsNumpyFile(std::string_view file) {
  return file.starts_with(kMagic[0]) || file.starts_with(kZipMagic);
}

std::string NpyHeader(const TensorType& type) {
  const DTypeInfo& info = Info(type.dtype);
  std::string text = absl::StrCat("{'descr': '", info.width == 1 ? "|" : "<",
                                  std::string(1, info.kind), info.width,
                                  "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(type.shape, ", "),
                                  type.shape.size() == 1 ? "," : "", "), }");
  // The elements start on a multiple of 64, after a newline.
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % 64, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, text);
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path, NpyOptions options) {
  ABSL_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(std::move(file), options);
  if (!tensor.ok()) return WithContext(InputName(path), tensor.status());
  return tensor;
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  if (tensor.dtype() == DType::kBytes)
    return Invalid(path, ": strings cannot be written as .npy; use .json");
  return WriteFile(path, {NpyHeader(tensor.type()), tensor.bytes()});
}

}  // namespace tensord::client
