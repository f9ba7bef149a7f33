// An operation's fields as text.

#ifndef TENSORD_KERNELS_CORE_ATTRIBUTES_H_
#define TENSORD_KERNELS_CORE_ATTRIBUTES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/core/shape.h"

namespace tensord {

// Builds "kind=MAX window=[3, 3] ceil_mode". Nothing is rounded or cut short,
// so fields that differ print differently. An empty list and a false flag are
// left out.
class Attributes {
 public:
  Attributes& Text(std::string_view name, std::string_view value);
  Attributes& Flag(std::string_view name, bool value);
  Attributes& Int(std::string_view name, int64_t value);
  Attributes& Ints(std::string_view name, DimsView values);
  Attributes& Real(std::string_view name, double value);
  Attributes& Reals(std::string_view name, absl::Span<const double> values);

  // `words` has one for each enumerator, with spaces between.
  template <typename Enum>
  Attributes& Choice(std::string_view name, Enum value,
                     std::string_view words) {
    return Text(name, Word(words, static_cast<size_t>(value)));
  }

  static std::string_view Word(std::string_view words, size_t index);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_ATTRIBUTES_H_
