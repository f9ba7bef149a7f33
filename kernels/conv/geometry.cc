#include "kernels/conv/geometry.h"

namespace tensord::conv {

Geometry::Geometry(const ConvSpec& spec, DimsView input, DimsView filter)
    : batch(input.front()),
      groups(spec.groups),
      channels(input.back()),
      features(filter.back()) {
  const size_t count = spec.strides.size();
  for (size_t i = 0; i < count; ++i) {
    Slide& axis = axes[axes.size() - count + i];
    axis = {input[i + 1], filter[i], spec.strides[i], spec.dilations[i],
            spec.pads_begin[i]};
    const int64_t padded = axis.length + axis.pad + spec.pads_end[i];
    const int64_t reach = (axis.window - 1) * axis.dilation + 1;
    axis.outputs = (padded - reach) / axis.stride + 1;
  }
}

}  // namespace tensord::conv
