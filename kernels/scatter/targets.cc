#include "kernels/scatter/targets.h"

#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord::scatter {

absl::StatusOr<Targets> Targets::Create(std::optional<int64_t> axis,
                                        const TensorType& data,
                                        const TensorType& indices) {
  if (indices.dtype != DType::kInt32 && indices.dtype != DType::kInt64) {
    return Invalid("indices: the type is ", indices.dtype,
                   " but must be INT32 or INT64");
  }
  Targets targets;
  targets.wide_ = indices.dtype == DType::kInt64;
  targets.shape_ = indices.shape;
  const Dims strides = DenseStrides(data.shape);
  int64_t coordinates = 1;
  if (axis) {
    ABSL_ASSIGN_OR_RETURN(targets.first_axis_,
                          ResolveAxis("axis", *axis, data.rank()));
    bool fits = indices.rank() == data.rank();
    for (int i = 0; fits && i < data.rank(); ++i) {
      fits = i == targets.first_axis_ || indices.shape[i] <= data.shape[i];
    }
    if (!fits) {
      return Invalid("indices: the shape ", ToString(indices.shape),
                     " must lie within the data's ", ToString(data.shape),
                     " but for axis ", targets.first_axis_);
    }
    targets.count_ = indices.elements();
    targets.grid_ = indices.shape;
    targets.grid_strides_ = strides;
    targets.grid_strides_[targets.first_axis_] = 0;
  } else {
    if (indices.rank() == 0 || indices.shape.back() > data.rank()) {
      return Invalid("indices: the shape ", ToString(indices.shape),
                     " must end in a number of coordinates, at most ",
                     data.rank());
    }
    coordinates = indices.shape.back();
    targets.shape_.pop_back();
    targets.count_ = Product(targets.shape_);
    const DimsView inner = DimsView(data.shape).subspan(coordinates);
    targets.shape_.insert(targets.shape_.end(), inner.begin(), inner.end());
    targets.cell_ = Product(inner);
  }
  for (int64_t k = 0; k < coordinates; ++k) {
    targets.lengths_.push_back(data.shape[targets.first_axis_ + k]);
    targets.strides_.push_back(strides[targets.first_axis_ + k]);
  }
  return targets;
}

absl::Status Targets::Check(const KernelArgs& args) const {
  StopCheck stop(args.pool);
  const int64_t coordinates = std::ssize(lengths_);
  for (int64_t k = 0; k < coordinates; ++k) {
    for (int64_t i = 0; i < count_; ++i) {
      if (stop.After(1)) return Cancelled();
      const int64_t index = Index(args, i * coordinates + k);
      if (index >= -lengths_[k] && index < lengths_[k]) continue;
      return Invalid("indices: ", index, " is out of range for axis ",
                     first_axis_ + k, " of length ", lengths_[k]);
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord::scatter
