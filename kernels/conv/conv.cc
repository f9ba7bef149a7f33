#include "kernels/conv/conv.h"

#include <algorithm>
#include <memory>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/conv/geometry.h"
#include "kernels/core/stop_check.h"
#include "kernels/matmul/sum.h"

namespace tensord {
namespace {

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(DType dtype, const conv::Geometry& geometry)
      : Kernel("reference:conv"), dtype_(dtype), geometry_(geometry) {}

  void Run(const KernelArgs& args) const override {
    const conv::Geometry& g = geometry_;
    VisitDType(dtype_, [&]<typename T>() {
      StopCheck stop(args.pool);
      T* out = args.output<T>();
      for (int64_t pixel = 0; pixel < g.batch * g.output_pixels(); ++pixel) {
        for (int64_t feature = 0; feature < g.features; ++feature) {
          if (stop.After(g.taps() * (g.channels / g.groups + 1))) return;
          *out++ = Convolve(args.input<T>(0), args.input<T>(1), pixel, feature);
        }
      }
    });
  }

 private:
  template <typename T>
  T Convolve(const T* input, const T* filter, int64_t pixel,
             int64_t feature) const {
    const conv::Geometry& g = geometry_;
    const int64_t depth = g.channels / g.groups;
    const int64_t first = feature / (g.features / g.groups) * depth;
    const conv::Point at = g.Unravel(pixel, &conv::Slide::outputs);
    matmul::SumOfProducts<T> sum;
    for (int64_t tap = 0; tap < g.taps() && depth > 0; ++tap) {
      const conv::Point offset = g.Unravel(tap, &conv::Slide::window);
      int64_t source = pixel / g.output_pixels();
      bool inside = true;
      for (size_t i = 0; i < g.axes.size() && inside; ++i) {
        const int64_t position = g.axes[i].Source(at[i], offset[i]);
        inside = g.axes[i].Holds(position);
        source = source * g.axes[i].length + position;
      }
      for (int64_t c = 0; c < depth; ++c) {
        sum.Add(inside ? input[source * g.channels + first + c] : T(),
                filter[(tap * depth + c) * g.features + feature]);
      }
    }
    return sum.result();
  }

  DType dtype_;
  conv::Geometry geometry_;
};

absl::Status CheckAmounts(std::string_view field, DimsView amounts, int axes,
                          int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 31;
  if (std::ssize(amounts) != axes) {
    return Invalid(field, ": ", ToString(amounts),
                   " needs an entry for each of ", axes, " spatial axes");
  }
  if (std::ranges::any_of(amounts,
                          [&](int64_t n) { return n < least || n > kMost; })) {
    return Invalid(field, ": ", ToString(amounts), " must be from ", least,
                   " to ", kMost);
  }
  return absl::OkStatus();
}

absl::Status CheckChannels(int64_t groups, int64_t channels, DimsView filter) {
  const int64_t depth = filter.end()[-2], features = filter.back();
  if (groups < 1 || features % groups != 0) {
    return Invalid("groups: ", groups, " does not divide the filter's ",
                   features, " outputs");
  }
  if (SaturatingMul(depth, groups) != channels) {
    return Invalid("input: has ", channels, " channels, but the filter takes ",
                   SaturatingMul(depth, groups));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const ConvSpec& spec,
                                         TensorTypes inputs) {
  const TensorType &input = inputs[0], &filter = inputs[1];
  const int axes = input.rank() - 2;
  if (input.dtype != filter.dtype || input.dtype == DType::kBool) {
    return Invalid("filter: ", filter.dtype, " and the input's ", input.dtype,
                   " must be one type of number");
  }
  if (axes < 1 || axes > ConvSpec::kMaxAxes || filter.rank() != input.rank()) {
    return Invalid("input: its rank ", input.rank(), " and the filter's ",
                   filter.rank(), " must agree, and be 3, 4 or 5");
  }
  ABSL_RETURN_IF_ERROR(
      CheckAmounts("window", DimsView(filter.shape).first(axes), axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("strides", spec.strides, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("dilations", spec.dilations, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("pads", spec.pads_begin, axes, 0));
  ABSL_RETURN_IF_ERROR(CheckAmounts("pads", spec.pads_end, axes, 0));
  ABSL_RETURN_IF_ERROR(
      CheckChannels(spec.groups, input.shape.back(), filter.shape));

  Dims shape = {input.shape.front()};
  for (int i = 0; i < axes; ++i) {
    const int64_t length = input.shape[i + 1];
    const int64_t padded = length + spec.pads_begin[i] + spec.pads_end[i];
    const int64_t reach = (filter.shape[i] - 1) * spec.dilations[i] + 1;
    if (reach > padded) {
      return Invalid("window: it spans ", reach, " on spatial axis ", i,
                     ", where the input has ", length, ", or ", padded,
                     " with padding");
    }
    shape.push_back((padded - reach) / spec.strides[i] + 1);
  }
  const int64_t multiply_adds =
      SaturatingMul(Product(shape), filter.elements());
  shape.push_back(filter.shape.back());
  return InferredTypes{.outputs = {{input.dtype, shape}},
                       .multiply_adds = multiply_adds};
}

KernelPtr MakeKernel(const ConvSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  return std::make_unique<ReferenceKernel>(
      inputs[0].dtype, conv::Geometry(spec, inputs[0].shape, inputs[1].shape));
}

Attributes AttributesOf(const ConvSpec& spec) {
  const auto& [strides, dilations, pads_begin, pads_end, groups] = spec;
  Attributes all;
  all.Ints("strides", strides).Ints("dilations", dilations);
  all.Ints("pads_begin", pads_begin).Ints("pads_end", pads_end);
  return all.Int("groups", groups);
}

}  // namespace tensord
