#include "kernels/core/attributes.h"

#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "kernels/core/scalar.h"

namespace tensord {

Attributes& Attributes::Text(std::string_view name, std::string_view value) {
  absl::StrAppend(&Flag(name, true).text_, "=", value);
  return *this;
}

Attributes& Attributes::Flag(std::string_view name, bool value) {
  if (value) absl::StrAppend(&text_, text_.empty() ? "" : " ", name);
  return *this;
}

Attributes& Attributes::Int(std::string_view name, int64_t value) {
  return Text(name, absl::StrCat(value));
}

Attributes& Attributes::Ints(std::string_view name, DimsView values) {
  if (values.empty()) return *this;
  return Text(name, absl::StrCat("[", absl::StrJoin(values, ", "), "]"));
}

Attributes& Attributes::Real(std::string_view name, double value) {
  return Text(name, ToString(Scalar(value)));
}

Attributes& Attributes::Reals(std::string_view name,
                              absl::Span<const double> values) {
  if (values.empty()) return *this;
  const auto exactly = [](std::string* out, double value) {
    *out += ToString(Scalar(value));
  };
  return Text(name,
              absl::StrCat("[", absl::StrJoin(values, ", ", exactly), "]"));
}

std::string_view Attributes::Word(std::string_view words, size_t index) {
  const std::vector<std::string_view> list = absl::StrSplit(words, ' ');
  CHECK_LT(index, list.size());
  return list[index];
}

}  // namespace tensord
