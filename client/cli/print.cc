#include "client/cli/print.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/elements.h"
#include "client/cpp/file.h"
#include "client/cpp/npy.h"

namespace tensord::client {
namespace {

constexpr int64_t kMaxShown = 1000;  // As in NumPy.
constexpr int64_t kEdge = 3;
constexpr size_t kLineLength = 100;

// Writes the lists of one tensor. With `edge` above 0, they are laid out for
// reading, and an axis shows at most that many items at each end.
class ListWriter {
 public:
  ListWriter(const Tensor& tensor, int64_t edge)
      : tensor_(tensor),
        edge_(edge),
        strings_(tensor.strings().value_or(std::vector<std::string_view>())) {}

  std::string Write() {
    if (edge_ > 0) {
      List(0, 0);  // Finds the columns' width.
    }
    text_.clear();
    shown_ = line_start_ = 0;
    List(0, 0);
    return text_ + "\n";
  }

 private:
  void List(size_t axis, int64_t index) {
    const Shape& shape = tensor_.shape();
    if (axis == shape.size()) return Element(index);
    text_ += '[';
    for (int64_t i = 0; i < shape[axis]; ++i) {
      if (i > 0) Separate(axis);
      // Many short axes can hold too much even when each is shown whole.
      const bool enough = edge_ > 0 && shown_ >= 2 * kMaxShown;
      if (enough || (edge_ > 0 && i == edge_ && shape[axis] > 2 * edge_)) {
        text_ += "...";
        if (enough) break;
        i = shape[axis] - edge_ - 1;
      } else {
        List(axis + 1, index * shape[axis] + i);
      }
    }
    text_ += ']';
  }

  void Element(int64_t index) {
    const std::string element =
        strings_.empty() ? FormatElement(tensor_, index)
                         : nlohmann::json(strings_[index])
                               .dump(-1, ' ', false,
                                     nlohmann::json::error_handler_t::replace);
    if (edge_ > 0) {
      width_ = std::max(width_, element.size());
      text_.append(width_ - element.size(), ' ');
    }
    text_ += element;
    ++shown_;
  }

  void Separate(size_t axis) {
    const size_t inner_axes = tensor_.shape().size() - axis - 1;
    text_ += ',';
    if (edge_ > 0 && (inner_axes > 0 ||
                      text_.size() - line_start_ + width_ + 2 > kLineLength)) {
      text_ += inner_axes > 1 ? "\n\n" : "\n";
      line_start_ = text_.size();
      text_.append(axis, ' ');
    }
    text_ += ' ';
  }

  const Tensor& tensor_;
  const int64_t edge_;
  const std::vector<std::string_view> strings_;  // Empty for numbers.
  std::string text_;
  size_t width_ = 0, line_start_ = 0, shown_ = 0;
};

}  // namespace

std::string FormatArray(const Tensor& tensor) {
  if (tensor.size() == 0) return "[]\n";
  return ListWriter(tensor, tensor.size() > kMaxShown ? kEdge : kMaxShown)
      .Write();
}

absl::StatusOr<std::string> FormatJson(const Tensor& tensor) {
  // A tensor without elements may have any number of lists, at no cost to
  // itself.
  constexpr int64_t kMaxEmptyLists = 1 << 20;
  int64_t lists = 1;
  for (const int64_t length : tensor.shape()) {
    lists *= length;
    if (tensor.size() == 0 && lists > kMaxEmptyLists) {
      return Invalid(ToString(tensor.type()), " is more than ", kMaxEmptyLists,
                     " empty lists; write it as .npy");
    }
  }
  return ListWriter(tensor, 0).Write();
}

std::string FormatTable(const Table& table) {
  std::vector<size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += Printable(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    }
    text.append(absl::StripTrailingAsciiWhitespace(line)) += '\n';
  }
  return text;
}

std::string Printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, absl::ascii_iscntrl, ' ');
  return result;
}

absl::Status Print(std::string_view text) { return WriteFile("-", {text}); }

absl::Status WriteOutput(const std::string& path, const Tensor& tensor) {
  if (!absl::EndsWithIgnoreCase(path, ".json")) return WriteNpy(path, tensor);
  ABSL_ASSIGN_OR_RETURN(const std::string json, FormatJson(tensor));
  return WriteFile(path, {json});
}

}  // namespace tensord::client
