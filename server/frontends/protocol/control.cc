#include "server/frontends/protocol/control.h"

#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord::protocol {

absl::Status CheckControl(bool allowed) {
  if (allowed) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "loading and unloading by RPC is off; start the server with "
      "--allow-model-control");
}

absl::Status CheckControlParameter(std::string_view key) {
  if (key != "config" && !key.starts_with("file:")) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("parameters: ", Quote(key),
                   " is not supported; models come only from the repository"));
}

}  // namespace tensord::protocol
