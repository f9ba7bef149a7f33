#include "server/formats/common/ports.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "utf8_validity.h"

namespace tensord::formats {
namespace {

constexpr size_t kMaxNameBytes = 1024;

bool IsFitName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes &&
         utf8_range::IsStructurallyValid(name);
}

absl::Status CheckSide(std::string_view side, std::vector<Port>& ports) {
  ABSL_RETURN_IF_ERROR(
      CheckLimit(absl::StrCat(side, "s"), ports.size(), kMaxPorts));
  absl::btree_set<std::string> names;
  for (const Port& port : ports) {
    const std::string label = absl::StrCat(side, " ", Quote(port.name), ": ");
    if (!IsFitName(port.name)) {
      return Invalid(label, "a name is 1 to ", kMaxNameBytes,
                     " bytes of UTF-8");
    }
    if (!names.insert(port.name).second) {
      return Invalid(label, "another has the same name");
    }
    TensorType least{port.dtype, port.shape.value_or(Dims()),
                     port.quantization};
    std::ranges::replace(least.shape, Port::kAnyLength, int64_t{0});
    ABSL_RETURN_IF_ERROR(Validate(least)).SetPrepend() << label;
  }
  for (Port& port : ports) {
    std::erase_if(port.aliases, [&](const std::string& alias) {
      return !IsFitName(alias) || !names.insert(alias).second;
    });
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPorts(Signature& signature) {
  if (signature.outputs.empty()) return Invalid("the model has no outputs");
  ABSL_RETURN_IF_ERROR(CheckSide("input", signature.inputs));
  return CheckSide("output", signature.outputs);
}

absl::Status CheckOutput(const Port& port, const TensorType& computed) {
  if (computed.dtype == port.dtype) return absl::OkStatus();
  return Invalid("output ", Quote(port.name), ": the model declares ",
                 port.dtype, " but computes ", computed.dtype);
}

}  // namespace tensord::formats
