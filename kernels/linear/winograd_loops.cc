#include "kernels/linear/winograd_loops.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/winograd_loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/matmul/sink-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;
using V = hn::Vec<D>;

constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr float kA = 0.70710678f, kB = 1.41421356f;

// k x + y.
HWY_INLINE V Fma(float k, V x, V y) {
  return hn::MulAdd(hn::Set(D(), k), x, y);
}
HWY_INLINE V Times(float k, V x) { return hn::Mul(hn::Set(D(), k), x); }

// Writes even + k odd, and even - k odd.
template <typename Put>
HWY_INLINE void PutPair(int at, V even, float k, V odd, Put put) {
  put(at, hn::MulAdd(hn::Set(D(), k), odd, even));
  put(at + 1, hn::NegMulAdd(hn::Set(D(), k), odd, even));
}

template <typename Get, typename Put>
HWY_INLINE void InputLine(Get get, Put put) {
  const V d1 = get(1), d2 = get(2), d3 = get(3), d4 = get(4);
  put(0, Fma(-2.5f, d2, hn::Add(get(0), d4)));
  PutPair(1, Fma(-2, d2, d4), kA, Fma(-2, d1, d3), put);
  PutPair(3, Fma(-0.5f, d2, d4), kB, Fma(-0.5f, d1, d3), put);
  put(5, Fma(-2.5f, d3, hn::Add(d1, get(5))));
}

// The filter's transform leaves its divisors, -3/2 and 6, to this one.
template <typename Get, typename Put>
HWY_INLINE void ProductLine(Get get, Put put) {
  const V m1 = get(1), m2 = get(2), m3 = get(3), m4 = get(4);
  const V even_a = hn::Add(m1, m2), odd_a = hn::Sub(m1, m2);
  const V even_b = hn::Add(m3, m4), odd_b = hn::Sub(m3, m4);
  put(0, Fma(1 / 6.0f, even_b, Fma(-2 / 3.0f, even_a, get(0))));
  put(1, Fma(kB / 6, odd_b, Times(-kB / 3, odd_a)));
  put(2, Times(1 / 3.0f, hn::Sub(even_b, even_a)));
  put(3, Fma(kB / 3, odd_b, Fma(-kA / 3, odd_a, get(5))));
}

HWY_FLATTEN void RunInput(const float* const* pixels, int64_t channels,
                          Planes out) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    const int64_t rest = channels - c;
    V half[6][6];
    for (int x = 0; x < 6; ++x) {
      InputLine(
          [&](int y) HWY_ATTR {
            const float* in = pixels[6 * y + x] + c;
            return HWY_LIKELY(rest >= kLanes) ? hn::LoadU(D(), in)
                                              : hn::LoadN(D(), in, rest);
          },
          [&](int y, V v) HWY_ATTR { half[y][x] = v; });
    }
    for (int y = 0; y < 6; ++y) {
      float* line = out.data + 6 * y * out.step + c;
      InputLine([&](int x) HWY_ATTR { return half[y][x]; },
                [&](int x, V v)
                    HWY_ATTR { hn::StoreU(v, D(), line + x * out.step); });
    }
  }
}

// `across` gives a tap's weights, transformed down the filter's rows.
template <typename Across>
HWY_INLINE void FilterLine(const float* filter, int64_t channels,
                           int64_t stride, int64_t columns, Planes out,
                           Across across) {
  const int64_t tap = channels * stride;
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const float* in = filter + c * stride + i;
      const V g0 = across(in), g1 = across(in + tap), g2 = across(in + 2 * tap);
      const auto put = [&](int x, V v) HWY_ATTR {
        hn::StoreU(v, D(), out.data + x * out.step + c * columns + i);
      };
      put(0, g0);
      PutPair(1, Fma(0.5f, g2, g0), kA, g1, put);
      PutPair(3, Fma(2, g2, g0), kB, g1, put);
      put(5, g2);
    }
  }
}

HWY_FLATTEN void RunFilter(const float* filter, int64_t channels,
                           int64_t stride, int64_t columns, int line,
                           Planes out) {
  const int64_t row = 3 * channels * stride;
  const auto load = [](const float* in) HWY_ATTR { return hn::LoadU(D(), in); };
  if (line == 0 || line == 5) {
    return FilterLine(filter + (line == 0 ? 0 : 2 * row), channels, stride,
                      columns, out, load);
  }
  const float point = (line < 3 ? kA : kB) * (line % 2 == 1 ? 1.0f : -1.0f);
  const float square = line < 3 ? 0.5f : 2;
  FilterLine(filter, channels, stride, columns, out,
             [&](const float* in) HWY_ATTR {
               return Fma(square, load(in + 2 * row),
                          Fma(point, load(in + row), load(in)));
             });
}

HWY_FLATTEN void RunProducts(Planes products, const OutputBlock& block,
                             const matmul::Sink& sink) {
  for (int64_t c = 0; c < block.columns; c += kLanes) {
    const int64_t rest = block.columns - c;
    V half[4][6];
    for (int x = 0; x < 6; ++x) {
      const float* in = products.data + x * products.step + c;
      ProductLine(
          [&](int y)
              HWY_ATTR { return hn::LoadU(D(), in + 6 * y * products.step); },
          [&](int y, V v) HWY_ATTR { half[y][x] = v; });
    }
    for (int y = 0; y < block.height; ++y) {
      V line[4][1];
      ProductLine([&](int x) HWY_ATTR { return half[y][x]; },
                  [&](int x, V v) HWY_ATTR { line[x][0] = v; });
      using matmul::HWY_NAMESPACE::Drain;
      if (HWY_LIKELY(rest >= kLanes)) {
        Drain<false>(D(), line, sink, y * block.line, c, rest, block.width);
      } else {
        Drain<true>(D(), line, sink, y * block.line, c, rest, block.width);
      }
    }
  }
}

}  // namespace
}  // namespace tensord::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linear {

HWY_EXPORT(RunInput);
HWY_EXPORT(RunFilter);
HWY_EXPORT(RunProducts);

void TransformInput(const float* const* pixels, int64_t channels, Planes out) {
  HWY_DYNAMIC_DISPATCH(RunInput)(pixels, channels, out);
}

void TransformFilter(const float* filter, int64_t channels, int64_t stride,
                     int64_t columns, int line, Planes out) {
  HWY_DYNAMIC_DISPATCH(RunFilter)(filter, channels, stride, columns, line, out);
}

void TransformProducts(Planes products, const OutputBlock& block,
                       const matmul::Sink& sink) {
  HWY_DYNAMIC_DISPATCH(RunProducts)(products, block, sink);
}

}  // namespace tensord::linear
#endif
