#include "kernels/dft/dft.h"

#include <complex>
#include <memory>
#include <numeric>

#include "base/status.h"
#include "kernels/core/stop_check.h"
#include "kernels/dft/kernels.h"

namespace tensord {
namespace {

template <typename T>
class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const dft::Problem& problem)
      : Kernel("reference:dft"),
        problem_(problem),
        roots_(dft::RootsOfUnity(problem.length)) {}

  int64_t table_bytes() const override {
    return roots_.size() * sizeof(roots_[0]);
  }

  void Run(const KernelArgs& args) const override {
    const auto [dtype, signals, length, parts, bins] = problem_;
    T* out = args.output<T>();
    StopCheck stop(args.pool);
    for (int64_t i = 0; i < signals * bins && !stop.After(length); ++i) {
      const T* sample = args.input<T>() + i / bins * length * parts;
      std::complex<double> sum = 0;
      for (int64_t j = 0; j < length; ++j, sample += parts) {
        sum += std::complex<double>(sample[0], parts == 2 ? sample[1] : 0) *
               roots_[j * (i % bins) % length];
      }
      *out++ = static_cast<T>(sum.real());
      *out++ = static_cast<T>(sum.imag());
    }
  }

 private:
  dft::Problem problem_;
  dft::Roots roots_;
};

dft::Problem ProblemOf(const DftSpec& spec, const TensorType& input) {
  const int64_t length = input.shape[input.rank() - 2];
  return {.dtype = input.dtype,
          .signals = Product(DimsView(input.shape).first(input.rank() - 2)),
          .length = length,
          .parts = input.shape.back(),
          .bins = spec.onesided ? length / 2 + 1 : length};
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const DftSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  if (input.dtype != DType::kFloat32 && input.dtype != DType::kFloat64) {
    return Invalid("input: must be FLOAT32 or FLOAT64, not ", input.dtype);
  }
  if (input.rank() < 2 || input.shape.back() < 1 || input.shape.back() > 2) {
    return Invalid("input: ", ToString(input),
                   " must end with an axis of samples, then one of 1 or 2");
  }
  const dft::Problem problem = ProblemOf(spec, input);
  if (problem.length < 1 || problem.length > DftSpec::kMaxLength) {
    return Invalid("length: ", problem.length, " must be from 1 to ",
                   DftSpec::kMaxLength);
  }
  TensorType output = {input.dtype, input.shape};
  output.shape[output.rank() - 2] = problem.bins;
  output.shape.back() = 2;
  const Dims radices = dft::Radices(problem.length);
  return InferredTypes{
      .outputs = {output},
      .work = SaturatingMul(problem.signals * problem.length,
                            std::reduce(radices.begin(), radices.end())),
      .table_bytes = problem.length * int64_t{sizeof(dft::Roots::value_type)}};
}

KernelPtr MakeKernel(const DftSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const dft::Problem problem = ProblemOf(spec, inputs[0]);
  if (options.backend != Backend::kReference) {
    return dft::MakeFastKernel(problem, options.threads);
  }
  if (problem.dtype == DType::kFloat64) {
    return std::make_unique<ReferenceKernel<double>>(problem);
  }
  return std::make_unique<ReferenceKernel<float>>(problem);
}

Attributes AttributesOf(const DftSpec& spec) {
  const auto& [onesided] = spec;
  return Attributes().Flag("onesided", onesided);
}

bool CutToTile(DftSpec&, const Box& out, TileInputs& inputs) {
  const int outer = out.rank() - 2;
  for (int axis = 0; axis < outer; ++axis) {
    inputs.boxes[0].Follow(axis, out, axis);
  }
  return !out.Cuts(outer) && !out.Cuts(outer + 1);
}

}  // namespace tensord
