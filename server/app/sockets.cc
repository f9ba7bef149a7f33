#include "server/app/sockets.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <filesystem>
#include <system_error>

#include "absl/strings/numbers.h"

namespace tensord {

int64_t UndeliveredBytes() {
  int64_t total = 0;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    int descriptor = 0;
    int bytes = 0;
    if (entry.is_socket(ignored) &&
        absl::SimpleAtoi(entry.path().filename().native(), &descriptor) &&
        ioctl(descriptor, SIOCOUTQ, &bytes) == 0) {
      total += bytes;
    }
  }
  return total;
}

}  // namespace tensord
