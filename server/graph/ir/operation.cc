#include "server/graph/ir/operation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {

Cost Cost::Of(TensorTypes inputs, const InferredTypes& inferred) {
  Cost cost{.work = inferred.work};
  for (const TensorTypes types : {inputs, TensorTypes(inferred.outputs)}) {
    for (const TensorType& type : types) {
      cost.bytes = SaturatingAdd(cost.bytes, type.bytes());
      cost.work = std::max(cost.work, type.elements());
    }
  }
  return cost;
}

std::string TypesText(TensorTypes types) {
  return absl::StrJoin(types, ", ", [](std::string* out, const auto& type) {
    *out += ToString(type);
    if (!type.quantization) return;
    Attributes quantization;
    quantization.Real("scale", type.quantization->scale)
        .Int("zero_point", type.quantization->zero_point);
    absl::StrAppend(out, " ", quantization.text());
  });
}

std::string Operation::ToString() const {
  const Attributes attributes = holder_->attributes();
  return absl::StrCat(name(), attributes.text().empty() ? "" : " ",
                      attributes.text());
}

}  // namespace tensord
