// Reads weights in the safetensors format.

#ifndef TENSORD_SERVER_FORMATS_HUB_SAFETENSORS_H_
#define TENSORD_SERVER_FORMATS_HUB_SAFETENSORS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "server/formats/common/file.h"
#include "server/formats/hub/settings.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::hub {

// The file may hold anything. Only the tensors that are asked for are read. Not
// thread-safe.
class Safetensors {
 public:
  // `account`, if given, is charged for each tensor before it is read.
  static absl::StatusOr<Safetensors> Open(const std::filesystem::path& path,
                                          MemoryAccount* account);

  bool Has(std::string_view name) const { return !header_[name].is_null(); }

  // As FLOAT32, from that, FLOAT16 or BFLOAT16.
  absl::StatusOr<Constant> Read(std::string_view name) const;

 private:
  Safetensors(InputFile file, Settings header, int64_t data_offset,
              MemoryAccount* account)
      : file_(std::move(file)),
        header_(std::move(header)),
        data_offset_(data_offset),
        account_(account) {}

  InputFile file_;
  Settings header_;
  int64_t data_offset_;
  MemoryAccount* account_;
};

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_SAFETENSORS_H_
