#include "kernels/dft/pass.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dft/pass.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::dft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;

// The signals take two vectors, which share the work of finding each root.
constexpr int64_t kVector = hn::MaxLanes(Doubles());
constexpr int64_t kLanes = 2 * kVector;
constexpr int64_t kElement = 2 * kLanes;

// Adds `root` times a vector's worth of the element at `in`.
HWY_INLINE void AddProduct(std::complex<double> root, const double* in,
                           hn::Vec<Doubles>& real, hn::Vec<Doubles>& imag) {
  const Doubles d;
  const auto cosine = hn::Set(d, root.real()), sine = hn::Set(d, root.imag());
  const auto a = hn::Load(d, in), b = hn::Load(d, in + kLanes);
  real = hn::NegMulAdd(b, sine, hn::MulAdd(a, cosine, real));
  imag = hn::MulAdd(b, cosine, hn::MulAdd(a, sine, imag));
}

// With n roots and m = n / radix, element p * radix + k * stride + q of `out`
// is the sum over j of element p + j * m + q of `in`, times root k * (p + j *
// m). That root includes the twiddle factor.
void Pass(absl::Span<const std::complex<double>> roots, int64_t radix,
          int64_t stride, const double* in, double* out, StopCheck& stop) {
  const Doubles d;
  const int64_t n = std::ssize(roots), m = n / radix;
  for (int64_t p = 0; p < m; p += stride) {
    for (int64_t k = 0; k < radix; ++k) {
      if (stop.After(stride * radix * kLanes)) return;
      for (int64_t q = 0; q < stride; ++q, out += kElement) {
        auto real0 = hn::Zero(d), imag0 = real0, real1 = real0, imag1 = real0;
        int64_t root = k * p;
        for (int64_t at = p + q; at < n; at += m) {
          AddProduct(roots[root], in + at * kElement, real0, imag0);
          AddProduct(roots[root], in + at * kElement + kVector, real1, imag1);
          root += k * m;
          if (root >= n) root -= n;
        }
        hn::Store(real0, d, out);
        hn::Store(real1, d, out + kVector);
        hn::Store(imag0, d, out + kLanes);
        hn::Store(imag1, d, out + kLanes + kVector);
      }
    }
  }
}

PassLoop ChoosePass() { return {kLanes, Pass}; }

}  // namespace
}  // namespace tensord::dft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::dft {

HWY_EXPORT(ChoosePass);

PassLoop ChoosePassLoop() { return HWY_DYNAMIC_DISPATCH(ChoosePass)(); }

}  // namespace tensord::dft
#endif  // HWY_ONCE
