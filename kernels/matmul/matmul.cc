#include "kernels/matmul/matmul.h"

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/stop_check.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/matmul/batched.h"
#include "kernels/matmul/problem.h"
#include "kernels/matmul/sum.h"

namespace tensord {
namespace {

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(TensorTypes inputs)
      : Kernel("reference:matmul"), problem_(inputs) {}

  void Run(const KernelArgs& args) const override {
    VisitDType(problem_.dtype, [&]<typename T>() { Multiply<T>(args); });
  }

 private:
  template <typename T>
  void Multiply(const KernelArgs& args) const {
    const auto& [dtype, rows, depth, columns, batch, strides] = problem_;
    StopCheck stop(args.pool);
    T* out = args.output<T>();
    for (int64_t row = 0; row < Product(batch) * rows; ++row) {
      const auto [a_start, b_start] = problem_.Locate(row / rows);
      const T* a = args.input<T>(0) + a_start + row % rows * depth;
      const T* b = args.input<T>(1) + b_start;
      for (int64_t column = 0; column < columns; ++column) {
        if (stop.After(depth + 1)) return;
        matmul::SumOfProducts<T> sum;
        for (int64_t k = 0; k < depth; ++k) {
          sum.Add(a[k], b[k * columns + column]);
        }
        *out++ = sum.result();
      }
    }
  }

  matmul::Problem problem_;
};

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const MatMulSpec&,
                                         TensorTypes inputs) {
  const TensorType &a = inputs[0], &b = inputs[1];
  const auto invalid = [&](std::string_view rule) {
    return absl::InvalidArgumentError(absl::StrCat("inputs: cannot multiply ",
                                                   ToString(a), " by ",
                                                   ToString(b), ": ", rule));
  };
  if (a.dtype != b.dtype || a.dtype == DType::kBool) {
    return invalid("they must be numbers of one type");
  }
  if (a.rank() < 2 || b.rank() < 2) return invalid("each needs two axes");
  if (a.shape.back() != b.shape.end()[-2]) {
    return invalid("the first needs a column for each row of the second");
  }
  const auto batch = [](const TensorType& type) {
    return TensorType{type.dtype, {type.shape.begin(), type.shape.end() - 2}};
  };
  absl::StatusOr<Dims> shape =
      elementwise::BroadcastShape({batch(a), batch(b)});
  if (!shape.ok())
    return invalid("the axes before the last two must broadcast");
  shape->insert(shape->end(), {a.shape.end()[-2], b.shape.back()});
  return InferredTypes{
      .outputs = {{a.dtype, *shape}},
      .multiply_adds = SaturatingMul(Product(*shape), a.shape.back())};
}

KernelPtr MakeKernel(const MatMulSpec&, TensorTypes inputs,
                     const KernelOptions& options) {
  if (options.backend != Backend::kReference &&
      (inputs[0].dtype == DType::kFloat32 ||
       inputs[0].dtype == DType::kInt32) &&
      inputs[0].shape.back() > 0) {
    return matmul::MakeBatchedKernel(matmul::Problem(inputs), options);
  }
  return std::make_unique<ReferenceKernel>(inputs);
}

Attributes AttributesOf(const MatMulSpec&) { return {}; }

}  // namespace tensord
