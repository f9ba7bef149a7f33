// Whole files, and the wording of errors about what they hold. The path "-" is
// standard input or output, and every error starts with the file's name.

#ifndef TENSORD_CLIENT_CPP_FILE_H_
#define TENSORD_CLIENT_CPP_FILE_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tensord::client {

// Fails on a file of more than kMaxBytes.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file's contents with the pieces, one after another.
absl::Status WriteFile(const std::string& path,
                       std::initializer_list<std::string_view> pieces);

// An INVALID_ARGUMENT error whose message is the pieces.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// What a message calls the file that is read from `path`.
std::string_view InputName(std::string_view path);

// Puts "context: " before an error's message.
absl::Status WithContext(std::string_view context, const absl::Status& status);

// Text of unknown origin, fit for a message: escaped, cut short and in quotes.
std::string Quote(std::string_view text);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_FILE_H_
