#include "kernels/scatter/scatter.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/core/element.h"
#include "kernels/scatter/targets.h"

namespace tensord {
namespace scatter {
namespace {

using Reduction = ScatterSpec::Reduction;

template <typename T>
T Reduce(Reduction reduction, T old, T update) {
  if (reduction == Reduction::kReplace) return update;
  const bool adds = reduction == Reduction::kAdd;
  const bool selects = !adds && reduction != Reduction::kMul;
  if constexpr (AnyFloat<T>) {
    const double a = ToDouble(old), b = ToDouble(update);
    if (!selects) return RoundTo<T>(adds ? a + b : a * b);
    return std::isnan(b) || (reduction == Reduction::kMax ? b > a : b < a)
               ? update
               : old;
  } else {
    const auto a = static_cast<uint64_t>(old),
               b = static_cast<uint64_t>(update);
    if (!selects) return static_cast<T>(adds ? a + b : a * b);
    return reduction == Reduction::kMax ? std::max(old, update)
                                        : std::min(old, update);
  }
}

class IndexedKernel : public Kernel {
 public:
  absl::Status Check(const KernelArgs& args) const final {
    return targets_.Check(args);
  }

 protected:
  IndexedKernel(std::string name, Targets targets, TensorType data)
      : Kernel(std::move(name)),
        targets_(std::move(targets)),
        data_(std::move(data)) {}

  Targets targets_;
  TensorType data_;
};

class ScatterKernel final : public IndexedKernel {
 public:
  ScatterKernel(const Targets& targets, const TensorType& data,
                Reduction reduction)
      : IndexedKernel("reference:scatter", targets, data),
        reduction_(reduction) {}

  void Run(const KernelArgs& args) const override {
    StopCheck stop(args.pool);
    stop.ForEachRange(data_.bytes(), 1, [&](int64_t begin, int64_t end) {
      std::copy(args.input() + begin, args.input() + end,
                args.output() + begin);
    });
    const int64_t cell = targets_.cell();
    VisitDType(data_.dtype, [&]<typename T>() {
      targets_.ForEach(args, stop, [&](int64_t i, int64_t offset) {
        const T* updates = args.input<T>(2) + i * cell;
        T* out = args.output<T>() + offset;
        for (int64_t j = 0; j < cell && !stop.After(1); ++j) {
          out[j] = Reduce(reduction_, out[j], updates[j]);
        }
      });
    });
  }

 private:
  Reduction reduction_;
};

class GatherKernel final : public IndexedKernel {
 public:
  GatherKernel(const Targets& targets, const TensorType& data)
      : IndexedKernel("reference:gather_elements", targets, data) {}

  void Run(const KernelArgs& args) const override {
    StopCheck stop(args.pool);
    VisitWidth(Width(data_.dtype), [&]<typename T>() {
      targets_.ForEach(args, stop, [&](int64_t i, int64_t offset) {
        args.output<T>()[i] = args.input<T>()[offset];
      });
    });
  }
};

}  // namespace
}  // namespace scatter

absl::StatusOr<InferredTypes> InferTypes(const ScatterSpec& spec,
                                         TensorTypes inputs) {
  const TensorType &data = inputs[0], &updates = inputs[2];
  ABSL_ASSIGN_OR_RETURN(const scatter::Targets targets,
                        scatter::Targets::Create(spec.axis, data, inputs[1]));
  if (updates.dtype != data.dtype || updates.shape != targets.shape()) {
    return Invalid("updates: ", ToString(updates), " must be ",
                   ToString(TensorType{data.dtype, targets.shape()}));
  }
  if (data.dtype == DType::kBool &&
      spec.reduction != ScatterSpec::Reduction::kReplace) {
    return Invalid("reduction: needs numbers, not BOOL");
  }
  return InferredTypes{.outputs = {data}};
}

KernelPtr MakeKernel(const ScatterSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  return std::make_unique<scatter::ScatterKernel>(
      *scatter::Targets::Create(spec.axis, inputs[0], inputs[1]), inputs[0],
      spec.reduction);
}

Attributes AttributesOf(const ScatterSpec& spec) {
  const auto& [axis, reduction] = spec;
  Attributes all;
  if (axis) all.Int("axis", *axis);
  return all.Choice("reduction", reduction, "REPLACE ADD MUL MAX MIN");
}

absl::StatusOr<InferredTypes> InferTypes(const GatherElementsSpec& spec,
                                         TensorTypes inputs) {
  TensorType result = inputs[0];
  ABSL_ASSIGN_OR_RETURN(const scatter::Targets targets,
                        scatter::Targets::Create(spec.axis, result, inputs[1]));
  result.shape = targets.shape();
  return InferredTypes{.outputs = {result}};
}

KernelPtr MakeKernel(const GatherElementsSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  return std::make_unique<scatter::GatherKernel>(
      *scatter::Targets::Create(spec.axis, inputs[0], inputs[1]), inputs[0]);
}

Attributes AttributesOf(const GatherElementsSpec& spec) {
  return Attributes().Int("axis", spec.axis);
}

}  // namespace tensord
