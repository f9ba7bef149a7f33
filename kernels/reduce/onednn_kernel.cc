// Sums and means of float32 along one axis, on oneDNN.

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "kernels/onednn/primitive.h"
#include "kernels/reduce/implementations.h"

namespace tensord::reduce {
namespace {

using onednn::Primitive;
using onednn::View;

// oneDNN adds into one vector, so a term goes through one addition for each
// later term of its lane. Each errs by 2^-24 of the sum of magnitudes, and the
// promised 1e-5 has room for 167, a few of which the ending needs.
constexpr int64_t kMaxAdditions = 150;

class OnednnKernel final : public Kernel {
 public:
  OnednnKernel(Primitive primitive, bool split)
      : Kernel(primitive.name()),
        primitive_(std::move(primitive)),
        split_(split) {}

  int64_t scratch_bytes() const override { return primitive_.scratch_bytes(); }

  void Run(const KernelArgs& args) const override {
    primitive_.Run(args.input(), args.output(), args.scratch,
                   split_ ? args.pool : SerialPool());
  }

 private:
  Primitive primitive_;
  bool split_;
};

std::optional<Primitive> ReduceRows(const Extent& extent, bool mean,
                                    int threads) {
  // The narrowest vectors that oneDNN generates code for.
  constexpr int64_t kLanes = 4;
  if (extent.length > kMaxAdditions * 16) return std::nullopt;
  std::optional<Primitive> primitive = Primitive::Reduction(
      mean ? onednn::ReductionKind::kMean : onednn::ReductionKind::kSum,
      View::Dense(DType::kFloat32, {extent.outer, extent.length}),
      View::Dense(DType::kFloat32, {extent.outer, 1}), threads);
  if (!primitive) return std::nullopt;
  const int64_t lanes = absl::StrContains(primitive->name(), "avx512") ? 16
                        : absl::StrContains(primitive->name(), "avx")  ? 8
                                                                       : kLanes;
  return extent.length <= kMaxAdditions * lanes ? primitive : std::nullopt;
}

// oneDNN's reduction has only a reference loop for a middle axis, but the mean
// of one is also an average pool with its channels last.
std::optional<Primitive> AverageColumns(const Extent& extent, int threads) {
  const auto [outer, length, inner] = extent;
  if (length > kMaxAdditions) return std::nullopt;
  return Primitive::Pooling(
      onednn::PoolingKind::kAverage,
      {DType::kFloat32, {outer, inner, length}, {length * inner, 1, inner}},
      {DType::kFloat32, {outer, inner, 1}, {inner, 1, inner}},
      {{length}, {1}, {0}, {0}}, threads);
}

}  // namespace

KernelPtr MakeOnednnKernel(const Problem& problem, int threads) {
  const bool mean = problem.kind == ReduceKind::kMean;
  const auto extents = SplitByAxis(problem.layout);
  const Extent& extent = extents[0];
  // oneDNN's generated code has 32-bit offsets.
  if (problem.input.dtype != DType::kFloat32 || extents.size() > 1 ||
      extent.length == 1 || problem.input.bytes() >= int64_t{1} << 31) {
    return nullptr;
  }
  const bool split = problem.input.bytes() >= 2 * kTaskBytes;
  std::optional<Primitive> primitive;
  if (extent.inner == 1 && (mean || problem.kind == ReduceKind::kSum)) {
    primitive = ReduceRows(extent, mean, split ? threads : 1);
  } else if (mean) {
    primitive = AverageColumns(extent, split ? threads : 1);
  }
  if (!primitive) return nullptr;
  return std::make_unique<OnednnKernel>(*std::move(primitive), split);
}

}  // namespace tensord::reduce
