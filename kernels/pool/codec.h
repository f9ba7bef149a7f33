// Converts elements into a type that the loops compute in, and results back
// out.

#ifndef TENSORD_KERNELS_POOL_CODEC_H_
#define TENSORD_KERNELS_POOL_CODEC_H_

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/pool/microkernels.h"

namespace tensord::pool {

// What conversions need to make results of totals.
struct Decoding {
  // Each sum is divided by `divisor`, times its entry in any table.
  double divisor = 1;
  const float* divisors = nullptr;  // With kSlackBytes to spare.

  bool take_square_root = false;
  int32_t bias = 0;  // As in Encoding.
  DType dtype = DType::kFloat32;

  // The lowest and the highest result, as two elements.
  alignas(8) std::byte bounds[16] = {};
};

// A loop over elements. It may work in place if doing so twice changes nothing.
struct Conversion {
  // Takes a `count` of at least `lanes`.
  void (*loop)(const std::byte* in, int64_t count, std::byte* out,
               const Decoding& decoding) = nullptr;
  int lanes = 0;
  int in_width = 0;
  int out_width = 0;

  explicit operator bool() const { return loop != nullptr; }

  // Takes any `count`.
  void operator()(const std::byte* in, int64_t count, std::byte* out,
                  const Decoding& decoding) const;
};

// The stages around the pooling, in order. Those that are not needed are null.
struct Codec {
  Microkernels microkernels;

  // Microkernels::direct for elements of the input.
  DirectLoops encode;

  // DirectLoops::runs for totals, to be given the inverse power.
  Loop root = nullptr;

  Conversion decode;
};

// Maxima of any type. Most are taken of integer keys that sort as the values.
Codec MaxCodec(DType dtype);

// Arg-maxima of types up to 32 bits wide, in an input of at most 2^32 elements.
// A key holds the value above the complement of the offset, so the largest key
// is the first maximum in whatever order the loops meet them.
Codec ArgMaxCodec(DType dtype);

// Sums in `accumulator`: INT16 for 8-bit integers, FLOAT32 for types of up to
// 16 bits and for itself, FLOAT64 for all. With `magnitudes`, of |x|^power.
Codec SumCodec(DType dtype, DType accumulator, bool magnitudes, double power);

// Clamps to Decoding::bounds, and keeps NaN.
Conversion ClampConversion(DType dtype);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_CODEC_H_
