#include "kernels/pool/codec.h"

#include <algorithm>
#include <cstring>

namespace tensord::pool {

void Conversion::operator()(const std::byte* in, int64_t count, std::byte* out,
                            const Decoding& decoding) const {
  if (count >= lanes) return loop(in, count, out, decoding);
  alignas(64) std::byte from[64] = {};
  alignas(64) std::byte to[64];
  std::memcpy(from, in, count * in_width);
  loop(from, lanes, to, decoding);
  std::memcpy(out, to, count * out_width);
}

}  // namespace tensord::pool
