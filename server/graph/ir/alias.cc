#include "server/graph/ir/alias.h"

#include <cstring>
#include <memory>
#include <utility>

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

// Narrows the axes [begin, end) of `box` to `count` consecutive elements of
// theirs from `first`, if those make a box.
bool SetRun(Box& box, int begin, int end, int64_t first, int64_t count) {
  for (int axis = end - 1; axis >= begin; --axis) {
    const int64_t length = box.whole[axis], at = first % length;
    if (at + count <= length) {
      box.Set(axis, at, at + std::exchange(count, 1));
    } else if (at == 0 && count % length == 0) {
      count /= length;
    } else {
      return false;
    }
    first /= length;
  }
  return true;
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const AliasSpec& spec,
                                         TensorTypes inputs) {
  ABSL_RETURN_IF_ERROR(Validate(spec.type));
  if (spec.type.dtype != inputs[0].dtype ||
      spec.type.elements() != inputs[0].elements()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shape: ", ToString(spec.type), " does not hold the same elements as ",
        ToString(inputs[0])));
  }
  return InferredTypes{{spec.type}};
}

KernelPtr MakeKernel(const AliasSpec& spec, TensorTypes, const KernelOptions&) {
  return std::make_unique<Copy>(spec.type.bytes());
}

Attributes AttributesOf(const AliasSpec& spec) {
  const auto& [dtype, shape, quantization] = spec.type;
  Attributes all;
  all.Text("dtype", Name(dtype)).Ints("shape", shape);
  if (quantization) {
    all.Real("scale", quantization->scale)
        .Int("zero_point", quantization->zero_point);
  }
  return all;
}

// The two shapes fall into groups of axes with equal products. Within each, the
// box must be one run.
bool CutToTile(AliasSpec& spec, const Box& out, TileInputs& inputs) {
  Box& in = inputs.boxes[0];
  int in_end = 0;
  for (int axis = 0; axis < out.rank();) {
    Box group;
    int64_t in_elements = 1;
    const int in_begin = in_end;
    do {
      group.whole.push_back(out.whole[axis]);
      group.begin.push_back(out.begin[axis]);
      group.shape.push_back(out.shape[axis++]);
      while (in_elements < Product(group.whole)) {
        in_elements *= in.whole[in_end++];
      }
    } while (in_elements != Product(group.whole));
    if (!group.contiguous() ||
        !SetRun(in, in_begin, in_end, group.offset(), group.elements())) {
      return false;
    }
  }
  spec.type.shape = out.shape;
  return true;
}

}  // namespace tensord
