#include "server/graph/alias.h"

#include <cstring>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensord {
namespace {

class Copy final : public Kernel {
 public:
  explicit Copy(int64_t bytes) : Kernel("simd:copy"), bytes_(bytes) {}

  void Run(const KernelArgs& args) const override {
    ParallelRanges(
        args.pool, bytes_, GrainFor(2), [&](int64_t begin, int64_t end, int) {
          std::memcpy(args.output() + begin, args.input() + begin, end - begin);
        });
  }

 private:
  int64_t bytes_;
};

}  // namespace

absl::StatusOr<Inference> Infer(const AliasSpec& spec, TensorTypes inputs) {
  ABSL_RETURN_IF_ERROR(Validate(spec.type));
  if (spec.type.dtype != inputs[0].dtype ||
      spec.type.elements() != inputs[0].elements()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shape: ", ToString(spec.type), " does not hold the same elements as ",
        ToString(inputs[0])));
  }
  return Inference{{spec.type}};
}

KernelPtr MakeKernel(const AliasSpec& spec, TensorTypes, const KernelOptions&) {
  return std::make_unique<Copy>(spec.type.bytes());
}

}  // namespace tensord
