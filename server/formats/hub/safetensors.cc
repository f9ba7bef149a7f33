#include "server/formats/hub/safetensors.h"

#include <cstring>

#include "absl/status/status_macros.h"
#include "base/aligned_memory.h"
#include "base/quote.h"
#include "base/status.h"
#include "kernels/core/element.h"

namespace tensord::formats::hub {
namespace {

// The halves lie in the second half of `elements`, and are widened in place.
template <typename Half>
void Widen(std::byte* elements, int64_t count) {
  const std::byte* halves = elements + count * sizeof(Half);
  for (int64_t i = 0; i < count; ++i) {
    Half half;
    std::memcpy(&half, halves + i * sizeof(Half), sizeof(Half));
    const auto wide = hwy::ConvertScalarTo<float>(half);
    std::memcpy(elements + i * sizeof(wide), &wide, sizeof(wide));
  }
}

}  // namespace

absl::StatusOr<Safetensors> Safetensors::Open(const std::filesystem::path& path,
                                              MemoryAccount* account) {
  const std::string name = path.filename();
  ABSL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  uint64_t length = 0;
  constexpr int64_t kPrefix = sizeof(length);
  if (file.size() >= kPrefix) {
    ABSL_RETURN_IF_ERROR(
        file.Read(0, {reinterpret_cast<char*>(&length), kPrefix}));
  }
  if (std::memcmp(&length, "version ", kPrefix) == 0) {
    return Invalid(name, ": the file is a Git LFS pointer; run `git lfs pull`");
  }
  if (length == 0 || length > kMaxSettingsBytes ||
      std::cmp_greater(length, file.size() - kPrefix)) {
    return Invalid(name, ": it is truncated, or not a safetensors file");
  }
  std::string text(length, '\0');
  ABSL_RETURN_IF_ERROR(file.Read(kPrefix, absl::MakeSpan(text)));
  ABSL_ASSIGN_OR_RETURN(Settings header, Settings::Parse(text, name));
  return Safetensors(std::move(file), std::move(header),
                     kPrefix + std::ssize(text), account);
}

absl::StatusOr<Constant> Safetensors::Read(std::string_view name) const {
  constexpr int64_t kMost = int64_t{1} << 48;
  const Settings entry = header_[name];
  const std::string dtype = entry["dtype"].Text();
  if (dtype != "F32" && dtype != "F16" && dtype != "BF16")
    entry["dtype"].Refuse();
  TensorType type;
  for (const Settings& length : entry["shape"].Items())
    type.shape.push_back(length.Integer(1, kMost));
  if (!Validate(type).ok()) entry["shape"].Reject("a tensor's shape");
  Dims range;
  for (const Settings& offset : entry["data_offsets"].Items())
    range.push_back(offset.Integer(0, kMost));
  const int64_t stored = dtype == "F32" ? type.bytes() : type.bytes() / 2;
  if (range.size() != 2 || range[1] - range[0] != stored) {
    entry["data_offsets"].Reject(absl::StrCat("a range of ", stored, " bytes"));
  }
  ABSL_RETURN_IF_ERROR(entry.status());
  if (range[1] > file_.size() - data_offset_) {
    return Invalid(file_.path().filename().native(),
                   ": it is truncated before the end of ", Quote(name));
  }

  ABSL_RETURN_IF_ERROR(Charge(account_, type.bytes()));
  const std::shared_ptr<std::byte[]> elements = AllocateAligned(type.bytes());
  char* const end = reinterpret_cast<char*>(elements.get()) + type.bytes();
  ABSL_RETURN_IF_ERROR(
      file_.Read(data_offset_ + range[0], absl::MakeSpan(end - stored, end)));
  if (dtype == "F16") Widen<Float16>(elements.get(), type.elements());
  if (dtype == "BF16") Widen<Bfloat16>(elements.get(), type.elements());
  return Constant(std::move(type), elements).AsWeight();
}

}  // namespace tensord::formats::hub
