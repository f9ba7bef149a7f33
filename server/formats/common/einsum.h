// Sums of products in Einstein's notation, as views, sums and matrix products.

#ifndef TENSORD_SERVER_FORMATS_COMMON_EINSUM_H_
#define TENSORD_SERVER_FORMATS_COMMON_EINSUM_H_

#include <string_view>

#include "server/formats/common/emitter.h"

namespace tensord::formats {

// As in NumPy. The operands have one type, and are multiplied from left to
// right.
Expr Einsum(const Emitter& emit, std::string_view equation,
            const Values& operands);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_EINSUM_H_
