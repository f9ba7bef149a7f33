// Makes a Conversion of code for one vector.

#if defined(TENSORD_KERNELS_POOL_CODEC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_POOL_CODEC_INL_H_
#undef TENSORD_KERNELS_POOL_CODEC_INL_H_
#else
#define TENSORD_KERNELS_POOL_CODEC_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/pool/codec.h"
#include "kernels/pool/direct-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

// A Sink converts the kStep elements at an index from `In` to `Out`. It may
// have a quicker Scale() that does the same if it only_scales().
template <class Sink>
void Convert(const std::byte* in, int64_t count, std::byte* out,
             const Decoding& decoding) {
  const Sink sink(decoding);
  const auto* const from = reinterpret_cast<const typename Sink::In*>(in);
  auto* const to = reinterpret_cast<typename Sink::Out*>(out);
  const int64_t last = count - Sink::kStep;
  if constexpr (requires { sink.only_scales(); }) {
    if (sink.only_scales()) {
#pragma GCC unroll 2
      for (int64_t i = 0; i < last; i += Sink::kStep) sink.Scale(from, i, to);
      return sink.Scale(from, last, to);
    }
  }
  for (int64_t i = 0; i < last; i += Sink::kStep) sink(from, i, to);
  sink(from, last, to);
}

template <class Sink>
inline constexpr Conversion kConversion = {Convert<Sink>, Sink::kStep,
                                           sizeof(typename Sink::In),
                                           sizeof(typename Sink::Out)};

}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_POOL_CODEC_INL_H_
