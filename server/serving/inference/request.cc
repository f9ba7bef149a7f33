#include "server/serving/inference/request.h"

#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord {

std::string About(std::string_view side, std::string_view name) {
  return absl::StrCat(side, " ", Quote(name), ": ");
}

}  // namespace tensord
