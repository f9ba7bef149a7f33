#include "kernels/copy/view.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/layout.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/copy/table_limit.h"
#include "kernels/copy/view_kernel.h"
#include "kernels/core/stop_check.h"

namespace tensord {
namespace copy {
namespace {

class ReferenceView final : public Kernel {
 public:
  ReferenceView(std::string_view family, ViewSpec view, int width)
      : Kernel(absl::StrCat("reference:", family)),
        view_(std::move(view)),
        width_(width) {}

  void Run(const KernelArgs& args) const override {
    const int64_t elements = Product(view_.shape);
    StopCheck stop(args.pool);
    for (int64_t to = 0; to < elements && !stop.After(1); ++to) {
      int64_t from = view_.offset;
      int64_t rest = to;
      for (size_t axis = view_.shape.size(); axis-- > 0;) {
        from += rest % view_.shape[axis] * view_.strides[axis];
        rest /= view_.shape[axis];
      }
      std::memcpy(args.output() + to * width_, args.input() + from * width_,
                  width_);
    }
  }

 private:
  ViewSpec view_;
  int width_;
};

class SimdView final : public Kernel {
 public:
  SimdView(std::string_view family, StridedCopy copy, int64_t offset)
      : Kernel(absl::StrCat("simd:", family, ":", copy.method)),
        copy_(std::move(copy)),
        offset_(offset) {}

  int64_t table_bytes() const override { return copy_.table_bytes; }

  void Run(const KernelArgs& args) const override {
    copy_.Run(args.input() + offset_, args.output(), args.pool);
  }

 private:
  StridedCopy copy_;
  int64_t offset_;
};

// Whether a view that has elements reads only those in [0, elements).
bool StaysWithin(const ViewSpec& view, int64_t elements) {
  if (view.offset < 0 || view.offset >= elements) return false;
  int64_t before = 0;
  int64_t after = 0;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t stride = std::clamp(view.strides[axis], -elements, elements);
    int64_t& reach = stride < 0 ? before : after;
    reach = SaturatingAdd(
        reach, SaturatingMul(view.shape[axis] - 1, std::abs(stride)));
  }
  return before <= view.offset && after < elements - view.offset;
}

}  // namespace

KernelPtr MakeViewKernel(std::string_view family, const ViewSpec& view,
                         int width, Backend backend) {
  if (backend == Backend::kReference) {
    return std::make_unique<ReferenceView>(family, view, width);
  }
  return std::make_unique<SimdView>(
      family, PlanCopy(Simplify(view.shape, view.strides, width)),
      view.offset * width);
}

}  // namespace copy

absl::StatusOr<InferredTypes> InferTypes(const ViewSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  const TensorType output = {input.dtype, spec.shape, input.quantization};
  ABSL_RETURN_IF_ERROR(Validate(output));
  if (spec.strides.size() != spec.shape.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "strides: ", ToString(spec.strides),
        " must have one entry for each axis of shape ", ToString(spec.shape)));
  }
  if (output.elements() > 0 && !copy::StaysWithin(spec, input.elements())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "strides: ", ToString(spec.strides), " over shape ",
        ToString(spec.shape), " from offset ", spec.offset,
        " must stay within the input's ", input.elements(), " elements"));
  }
  return InferredTypes{.outputs = {output},
                       .table_bytes = copy::MaxTableBytes(output.bytes())};
}

KernelPtr MakeKernel(const ViewSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  return copy::MakeViewKernel("view", spec, Width(inputs[0].dtype),
                              options.backend);
}

Attributes AttributesOf(const ViewSpec& spec) {
  const auto& [shape, strides, offset] = spec;
  return Attributes()
      .Ints("shape", shape)
      .Ints("strides", strides)
      .Int("offset", offset);
}

bool CutToTile(ViewSpec& spec, const Box& out, TileInputs& inputs) {
  int64_t first = spec.offset, before = 0, after = 0;
  int64_t least_cut = INT64_MAX, most_whole = 0;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.whole[axis] == 1) continue;
    const int64_t stride = spec.strides[axis];
    first += out.begin[axis] * stride;
    (stride < 0 ? before : after) += (out.shape[axis] - 1) * std::abs(stride);
    if (!out.Cuts(axis)) {
      most_whole = std::max(most_whole, std::abs(stride));
    } else if (stride != 0) {
      least_cut = std::min(least_cut, std::abs(stride));
    }
  }
  Box& in = inputs.boxes[0];
  in = {{in.elements()}, {first - before}, {before + after + 1}};
  spec = ViewSpec{out.shape, spec.strides, before};
  // Otherwise each part would pass over all of the input.
  return least_cut >= most_whole;
}

// Only a view that keeps to the input's axes, as a slice or a broadcast does.
bool HoistOverTranspose(ViewSpec& spec, DimsView perm,
                        const TensorType& input) {
  if (spec.shape.size() != perm.size()) return false;
  Dims source(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    source[perm[axis]] = input.shape[axis];
  }
  const Dims late = DenseStrides(input.shape), early = DenseStrides(source);
  ViewSpec hoisted{source, early};
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    const int64_t length = input.shape[axis], count = spec.shape[axis];
    const int64_t stride = count == 1 ? 0 : spec.strides[axis];
    const int64_t first = spec.offset / late[axis] % length;
    const int64_t step = stride / late[axis];
    const int64_t last = first + step * (count - 1);
    if (stride % late[axis] != 0 || last < 0 || last >= length) return false;
    hoisted.shape[perm[axis]] = count;
    hoisted.strides[perm[axis]] *= step;
    hoisted.offset += first * early[perm[axis]];
  }
  spec = std::move(hoisted);
  return true;
}

}  // namespace tensord
