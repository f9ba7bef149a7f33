#include "kernels/copy/gather.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/long_copy.h"
#include "kernels/copy/rows.h"
#include "kernels/core/stop_check.h"

namespace tensord {
namespace copy {
namespace {

// The groups of axes that GatherSpec describes.
struct GatherAxes {
  int axis;
  DimsView batch;
  DimsView outer;
  DimsView indexed;
  DimsView inner;
  DimsView picks;
};

absl::StatusOr<GatherAxes> GroupAxes(const GatherSpec& spec,
                                     const TensorType& data,
                                     const TensorType& indices) {
  if (indices.dtype != DType::kInt32 && indices.dtype != DType::kInt64) {
    return absl::InvalidArgumentError(absl::StrCat(
        "indices: the type is ", indices.dtype, " but must be INT32 or INT64"));
  }
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        ResolveAxis("axis", spec.axis, data.rank()));
  if (indices.shape.empty() || indices.shape.back() > data.rank() - axis) {
    return absl::InvalidArgumentError(absl::StrCat(
        "indices: the shape ", ToString(indices.shape),
        " must end in a number of coordinates, at most ", data.rank() - axis));
  }
  const int64_t batch = spec.batch_dims;
  if (const int most = std::min(axis, indices.rank() - 1);
      batch < 0 || batch > most) {
    return absl::InvalidArgumentError(absl::StrCat(
        "batch_dims: ", batch, " must be from 0 to ", most, " for axis ", axis,
        " and indices of rank ", indices.rank()));
  }
  const DimsView shape = data.shape;
  const DimsView index_shape = indices.shape;
  if (shape.first(batch) != index_shape.first(batch)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "indices: the shape ", ToString(index_shape),
        " must start with the data's batch, ", ToString(shape.first(batch))));
  }
  const int64_t coordinates = index_shape.back();
  return GatherAxes{axis,
                    shape.first(batch),
                    shape.subspan(batch, axis - batch),
                    shape.subspan(axis, coordinates),
                    shape.subspan(axis + coordinates),
                    index_shape.subspan(batch, indices.rank() - 1 - batch)};
}

// For each of batches * outer slabs of the data, picks some of its cells.
class Gather : public Kernel {
 public:
  Gather(std::string name, const GatherAxes& axes, TensorTypes inputs)
      : Kernel(std::move(name)),
        batches_(Product(axes.batch)),
        outer_(Product(axes.outer)),
        picks_(Product(axes.picks)),
        cell_(Product(axes.inner) * Width(inputs[0].dtype)),
        slab_(Product(axes.indexed) * cell_),
        axis_(axes.axis),
        indexed_(axes.indexed.begin(), axes.indexed.end()),
        wide_(inputs[1].dtype == DType::kInt64) {}

  absl::Status Check(const KernelArgs& args) const final {
    const int64_t count = batches_ * picks_ * indexed_.size();
    StopCheck stop(args.pool);
    for (size_t k = 0; k < indexed_.size(); ++k) {
      const int64_t length = indexed_[k];
      for (int64_t i = k; i < count; i += indexed_.size()) {
        if (stop.After(1)) return absl::CancelledError("stopped");
        const int64_t index = Index(args, i);
        if (index >= -length && index < length) continue;
        return absl::InvalidArgumentError(
            absl::StrCat("indices: ", index, " is out of range for axis ",
                         axis_ + k, " of length ", length));
      }
    }
    return absl::OkStatus();
  }

 protected:
  // Where in a slab the cell of `pick` is, counting picks over all batches.
  // Indices in shared memory can change after Check(), so they are clamped.
  int64_t Offset(const KernelArgs& args, int64_t pick) const {
    int64_t cell = 0;
    int64_t i = pick * indexed_.size();
    for (const int64_t length : indexed_) {
      const int64_t index = Index(args, i++);
      cell = cell * length +
             std::min<uint64_t>(index < 0 ? index + length : index, length - 1);
    }
    return cell * cell_;
  }

  void CopyCellByCell(const KernelArgs& args) const {
    StopCheck stop(args.pool);
    for (int64_t slab = 0; slab < batches_ * outer_; ++slab) {
      for (int64_t pick = 0; pick < picks_; ++pick) {
        const int64_t from = Offset(args, slab / outer_ * picks_ + pick);
        CopyUnlessStopped(args.input() + slab * slab_ + from, cell_,
                          args.output() + (slab * picks_ + pick) * cell_, stop);
        if (stop.stopped()) return;
      }
    }
  }

  int64_t batches_;
  int64_t outer_;
  int64_t picks_;
  int64_t cell_;
  int64_t slab_;

 private:
  int64_t Index(const KernelArgs& args, int64_t i) const {
    return wide_ ? args.input<int64_t>(1)[i] : args.input<int32_t>(1)[i];
  }

  int axis_;
  Dims indexed_;
  bool wide_;
};

class ReferenceGather final : public Gather {
 public:
  ReferenceGather(const GatherAxes& axes, TensorTypes inputs)
      : Gather("reference:gather", axes, inputs) {}

  void Run(const KernelArgs& args) const override { CopyCellByCell(args); }
};

// Works in blocks, whose slabs share the offsets of some picks.
class SimdGather final : public Gather {
 public:
  SimdGather(const GatherAxes& axes, TensorTypes inputs)
      : Gather("simd:gather", axes, inputs),
        block_picks_(std::min({picks_, kMaxPicks, GrainFor(2 * cell_)})),
        block_slabs_(
            std::min(outer_, CeilDiv(kCachedBytes, block_picks_ * cell_))) {}

  void Run(const KernelArgs& args) const override {
    if (cell_ > kLongestCell) return CopyCellByCell(args);
    const int64_t across = CeilDiv(picks_, block_picks_);
    const int64_t down = CeilDiv(outer_, block_slabs_);
    ParallelRanges(args.pool, batches_ * down * across,
                   GrainFor(2 * block_slabs_ * block_picks_ * cell_),
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t block = begin; block < end; ++block) {
                       CopyBlock(args, block / across / down,
                                 block / across % down * block_slabs_,
                                 block % across * block_picks_);
                     }
                   });
  }

 private:
  static constexpr int64_t kMaxPicks = 256;
  // A block has whole cells, and a longer one would be slow to stop.
  static constexpr int64_t kLongestCell = 64 << 20;

  void CopyBlock(const KernelArgs& args, int64_t batch, int64_t first_slab,
                 int64_t first_pick) const {
    const int64_t picks = std::min(block_picks_, picks_ - first_pick);
    int64_t offsets[kMaxPicks];
    for (int64_t i = 0; i < picks; ++i) {
      offsets[i] = Offset(args, batch * picks_ + first_pick + i);
    }
    const int64_t slab = batch * outer_ + first_slab;
    const Rows slabs = {args.input() + slab * slab_, slab_,
                        args.output() + (slab * picks_ + first_pick) * cell_,
                        picks_ * cell_,
                        std::min(block_slabs_, outer_ - first_slab)};
    routines_.gather(slabs, {offsets, static_cast<size_t>(picks)}, cell_);
  }

  int64_t block_picks_;
  int64_t block_slabs_;
  RowRoutines routines_ = SelectRowRoutines();
};

}  // namespace
}  // namespace copy

absl::StatusOr<InferredTypes> InferTypes(const GatherSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& data = inputs[0];
  ABSL_ASSIGN_OR_RETURN(const copy::GatherAxes axes,
                        copy::GroupAxes(spec, data, inputs[1]));
  TensorType output = {data.dtype, {}, data.quantization};
  for (const DimsView part : {axes.batch, axes.outer, axes.picks, axes.inner}) {
    output.shape.insert(output.shape.end(), part.begin(), part.end());
  }
  return InferredTypes{.outputs = {output}, .looks_up = true};
}

KernelPtr MakeKernel(const GatherSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const copy::GatherAxes axes = *copy::GroupAxes(spec, inputs[0], inputs[1]);
  if (options.backend == Backend::kReference) {
    return std::make_unique<copy::ReferenceGather>(axes, inputs);
  }
  return std::make_unique<copy::SimdGather>(axes, inputs);
}

Attributes AttributesOf(const GatherSpec& spec) {
  const auto& [axis, batch_dims] = spec;
  return Attributes().Int("axis", axis).Int("batch_dims", batch_dims);
}

}  // namespace tensord
