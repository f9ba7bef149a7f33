#include "kernels/norm/group_norm.h"

#include <cmath>
#include <memory>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/core/stop_check.h"
#include "kernels/norm/checks.h"
#include "kernels/norm/group_kernel.h"

namespace tensord {
namespace norm {
namespace {

template <typename T>
class ReferenceGroupNorm final : public Kernel {
 public:
  explicit ReferenceGroupNorm(const GroupProblem& problem)
      : Kernel("reference:group_norm"), problem_(problem) {}

  void Run(const KernelArgs& args) const override {
    const GroupProblem& p = problem_;
    const int64_t size = p.group_size(), count = p.pixels * size;
    const T* x = args.input<T>();
    StopCheck stop(args.pool);
    for (int64_t set = 0; set < p.images * p.groups && !stop.stopped(); ++set) {
      const int64_t start =
          set / p.groups * p.pixels * p.channels + set % p.groups * size;
      const auto for_each_element = [&](auto visit) {
        for (int64_t i = 0; i < count && !stop.After(1); ++i) {
          visit(start + i / size * p.channels + i % size);
        }
      };
      double sum = 0, squares = 0;
      for_each_element([&](int64_t at) { sum += x[at]; });
      const double mean = sum / count;
      for_each_element(
          [&](int64_t at) { squares += (x[at] - mean) * (x[at] - mean); });
      const double deviation = std::sqrt(squares / count + p.epsilon);
      for_each_element([&](int64_t at) {
        const int64_t entry = p.per_group ? set % p.groups : at % p.channels;
        args.output<T>()[at] =
            (x[at] - mean) / deviation * args.input<T>(1)[entry] +
            args.input<T>(2)[entry];
      });
    }
  }

 private:
  GroupProblem problem_;
};

}  // namespace
}  // namespace norm

absl::StatusOr<InferredTypes> InferTypes(const GroupNormSpec& spec,
                                         TensorTypes inputs) {
  ABSL_RETURN_IF_ERROR(norm::CheckInputs(inputs, 3));
  const TensorType& x = inputs[0];
  if (x.rank() < 2) {
    return Invalid("input: ", ToString(x), " needs at least two axes");
  }
  const int64_t channels = x.shape.back(), entries = inputs[1].elements();
  if (spec.groups < 1 || channels % spec.groups != 0) {
    return Invalid("groups: ", spec.groups, " does not divide ", channels,
                   " channels");
  }
  if (entries != channels && entries != spec.groups) {
    return Invalid("scale: ", ToString(inputs[1]),
                   " needs an element for each of ", channels, " channels or ",
                   spec.groups, " groups");
  }
  if (inputs[2].elements() != entries) {
    return Invalid("bias: ", ToString(inputs[2]), " does not match the scale, ",
                   ToString(inputs[1]));
  }
  return InferredTypes{.outputs = {x}};
}

KernelPtr MakeKernel(const GroupNormSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const Dims& shape = inputs[0].shape;
  const norm::GroupProblem problem = {
      .images = shape.front(),
      .pixels = Product(shape) / shape.front() / shape.back(),
      .channels = shape.back(),
      .groups = spec.groups,
      .per_group = inputs[1].elements() != shape.back(),
      .epsilon = spec.epsilon};
  if (inputs[0].dtype == DType::kFloat64) {
    return std::make_unique<norm::ReferenceGroupNorm<double>>(problem);
  }
  if (options.backend == Backend::kReference) {
    return std::make_unique<norm::ReferenceGroupNorm<float>>(problem);
  }
  return norm::MakeGroupKernel(problem, options.threads);
}

Attributes AttributesOf(const GroupNormSpec& spec) {
  const auto& [groups, epsilon] = spec;
  return Attributes().Int("groups", groups).Real("epsilon", epsilon);
}

}  // namespace tensord
