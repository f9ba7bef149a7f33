// What a tokenizer looks for in text: a string or a regular expression.

#ifndef TENSORD_SERVER_MEDIA_TEXT_PATTERN_H_
#define TENSORD_SERVER_MEDIA_TEXT_PATTERN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensord::media {

// Immutable and thread-safe.
class Pattern {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  static absl::StatusOr<Pattern> Literal(std::string_view text);
  static absl::StatusOr<Pattern> Regex(std::string_view expression);

  // From left to right, without overlaps. Fails if the search takes too long.
  absl::StatusOr<std::vector<Match>> FindAll(std::string_view text) const;

 private:
  static absl::StatusOr<Pattern> Compile(std::string_view source,
                                         uint32_t options);

  std::shared_ptr<void> code_;  // PCRE2's.
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_PATTERN_H_
