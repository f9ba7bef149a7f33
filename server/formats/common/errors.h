// The readers' error messages.

#ifndef TENSORD_SERVER_FORMATS_COMMON_ERRORS_H_
#define TENSORD_SERVER_FORMATS_COMMON_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"

namespace tensord::formats {

// Collects what a model needs and tensord lacks, to report it all at once.
class Unsupported {
 public:
  void Add(std::string feature) { features_.insert(std::move(feature)); }

  // UNIMPLEMENTED, unless nothing has been added.
  absl::Status status() const;

 private:
  absl::btree_set<std::string> features_;
};

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_ERRORS_H_
