// Transposed convolutions, as ONNX and TFLite have them in common.

#ifndef TENSORD_SERVER_FORMATS_COMMON_CONV_TRANSPOSE_H_
#define TENSORD_SERVER_FORMATS_COMMON_CONV_TRANSPOSE_H_

#include <cstdint>

#include "kernels/overlap_add/overlap_add.h"
#include "server/formats/common/emitter.h"

namespace tensord::formats {

// Each pixel of `x`, times the filter, gives a patch, and `placement` adds the
// patches up. So [batch, lengths..., channels] and a filter of [channels,
// window..., outputs / groups] give [batch, placement.lengths..., outputs].
// Both have one type of float.
Expr ConvTranspose(const Emitter& emit, const Expr& x, const Expr& filter,
                   OverlapAddSpec placement, int64_t groups = 1);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_CONV_TRANSPOSE_H_
