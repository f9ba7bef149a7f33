#include "kernels/copy/reorder.h"

namespace tensord::copy {

std::optional<Reorder> Reorder::Plan(absl::Span<const StridedAxis> axes,
                                     int64_t cell, int width, int threads) {
  // The only types whose every bit pattern the generated code keeps: it rounds
  // s32 through f32, and flushes the denormals of bf16.
  const DType dtype = width >= 4 ? DType::kFloat32 : DType::kUint8;
  const int64_t unit = Width(dtype);
  onednn::View source = {dtype};
  onednn::View destination = {dtype};
  const auto add = [&](const StridedAxis& axis) {
    source.shape.push_back(axis.length);
    source.strides.push_back(axis.src_stride / unit);
    destination.strides.push_back(axis.dst_stride / unit);
  };
  for (const StridedAxis& axis : axes) {
    if (axis.length > 1) add(axis);
  }
  if (cell > unit || source.shape.empty()) add({cell / unit, unit, unit});
  if (source.shape.size() > kMaxRank) return std::nullopt;
  destination.shape = source.shape;
  // oneDNN would hand out even the smallest copy.
  const bool parallel = Product(source.shape) * unit > kTaskBytes;
  std::optional<onednn::Primitive> primitive =
      onednn::Primitive::Reorder(source, destination, parallel ? threads : 1);
  if (!primitive) return std::nullopt;
  return Reorder(*std::move(primitive), parallel);
}

}  // namespace tensord::copy
