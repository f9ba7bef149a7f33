#include "server/graph/ir/operation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {
namespace {

// One thread does about 40 multiply-adds in a nanosecond, and a reference loop
// takes some 50 times as long.
constexpr int64_t kMultiplyAddsPerUnit = 32;
constexpr int64_t kMultiplyAddsPerByte = 2;
constexpr int64_t kReferenceSlowdown = 50;

bool HasFastProducts(TensorTypes factors) {
  using enum DType;
  const DType dtype = factors[0].dtype;
  if (dtype == kUint8) return factors.size() > 1 && factors[1].dtype == kInt8;
  return dtype == kFloat32 || dtype == kFloat16 || dtype == kBfloat16 ||
         dtype == kInt32;
}

}  // namespace

Cost Cost::Of(TensorTypes inputs, const InferredTypes& inferred,
              Backend backend) {
  Cost cost{.work = inferred.work};
  const TensorTypes outputs = inferred.outputs;
  for (const TensorTypes types :
       {inferred.looks_up ? outputs : inputs.subspan(0, 1),
        inputs.empty() ? inputs : inputs.subspan(1), outputs}) {
    for (const TensorType& type : types) {
      cost.bytes = SaturatingAdd(cost.bytes, type.bytes());
      cost.work = std::max(cost.work, type.elements());
    }
  }
  int64_t products = inferred.multiply_adds;
  if (products > 0 &&
      (backend == Backend::kReference || !HasFastProducts(inputs))) {
    products = SaturatingMul(products, kReferenceSlowdown);
  }
  cost.work = SaturatingAdd(cost.work, products / kMultiplyAddsPerUnit);
  cost.time = SaturatingAdd(std::max(cost.bytes, inferred.work),
                            products / kMultiplyAddsPerByte);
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
