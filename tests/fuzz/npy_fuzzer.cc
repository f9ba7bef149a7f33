// Whatever the .npy reader accepts must survive being written and read again.

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tensord::client::NpyHeader;
  using tensord::client::ParseNpy;
  const auto tensor =
      ParseNpy(std::string(data, data + size), {.opaque_is_bfloat16 = true});
  if (!tensor.ok()) return 0;
  const auto again =
      ParseNpy(absl::StrCat(NpyHeader(tensor->type()), tensor->bytes()),
               {.opaque_is_bfloat16 = true});
  CHECK_OK(again.status());
  CHECK(again->type() == tensor->type());
  CHECK(again->bytes() == tensor->bytes());
  return 0;
}
