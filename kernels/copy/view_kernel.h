// The kernels behind every operation that is a strided view.

#ifndef TENSORD_KERNELS_COPY_VIEW_KERNEL_H_
#define TENSORD_KERNELS_COPY_VIEW_KERNEL_H_

#include <string_view>

#include "kernels/copy/view.h"
#include "kernels/core/kernel.h"

namespace tensord::copy {

// The reference if `backend` asks for it, otherwise the SIMD kernel. `family`
// goes into its name.
KernelPtr MakeViewKernel(std::string_view family, const ViewSpec& view,
                         int width, Backend backend);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_VIEW_KERNEL_H_
