// The readers' error messages.

#ifndef TENSORD_SERVER_MODELS_COMMON_ERRORS_H_
#define TENSORD_SERVER_MODELS_COMMON_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tensord::models {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// "nodes: 70000 is over the limit of 65536", if it is.
absl::Status CheckLimit(std::string_view what, uint64_t count, uint64_t limit);

// Text from a file, made one line of UTF-8 and cut short if it is long.
std::string Printable(std::string_view text, size_t max_bytes = 80);

// The same in single quotes.
std::string Quoted(std::string_view text);

// Collects what a model needs and tensord lacks, to report it all at once.
class Unsupported {
 public:
  void Add(std::string feature) { features_.insert(std::move(feature)); }

  // UNIMPLEMENTED, unless nothing has been added.
  absl::Status status() const;

 private:
  absl::btree_set<std::string> features_;
};

}  // namespace tensord::models

#endif  // TENSORD_SERVER_MODELS_COMMON_ERRORS_H_
