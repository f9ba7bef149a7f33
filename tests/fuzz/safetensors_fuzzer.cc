// Reads a config.json, and the model.safetensors that follows it after a zero
// byte, as a hub folder's network.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "server/formats/hub/architectures.h"
#include "server/formats/hub/checkpoint.h"

namespace tensord {
namespace {

void Fuzz(std::string_view bytes) {
  const std::string_view json = bytes.substr(0, bytes.find('\0'));
  const std::string_view weights =
      bytes.substr(std::min(json.size() + 1, bytes.size()));
  const auto config = formats::hub::Settings::Parse(json, "config.json");
  if (!config.ok()) return;
  static const int file = memfd_create("weights", 0);
  CHECK_EQ(ftruncate(file, 0), 0);
  CHECK_EQ(pwrite(file, weights.data(), weights.size(), 0),
           std::ssize(weights));
  auto encoder = DescribeEncoder(*config, /*head=*/json.size() % 2 == 1);
  if (!encoder || !config->status().ok()) return;
  ReadCheckpoint(*std::move(encoder), absl::StrCat("/proc/self/fd/", file),
                 nullptr)
      .IgnoreError();
}

}  // namespace
}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
