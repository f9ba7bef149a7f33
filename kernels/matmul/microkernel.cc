#include "kernels/matmul/microkernel.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/microkernel.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::matmul::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;

// Six rows of two vectors, those two of B and one of A fill AVX2's registers.
constexpr int kMaxRows = 6;

// Some rows of A times a strip of B.
struct Pass {
  const float* a;
  const float* b;
  float* c;
  size_t columns;

  // Each step in depth also fetches so many bytes of the next panel.
  const char* ahead;
  int64_t ahead_step;
};

// A strip is two whole vectors, or one that may be partial.
template <int kRows, int kVectors>
void RunPass(const GemmShape& shape, const Pass& pass) {
  const D d;
  const size_t lanes = hn::Lanes(d), columns = pass.columns;
  const int64_t a_stride = shape.a_stride, b_stride = shape.b_stride;
  const float *a = pass.a, *b = pass.b;
  const char* ahead = pass.ahead;
  hn::Vec<D> sums[kRows][kVectors];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    for (auto& sum : sums[row]) sum = hn::Zero(d);
  }
  HWY_UNROLL(4)
  for (int64_t k = shape.depth; k > 0; --k) {
    const auto left =
        kVectors == 2 ? hn::LoadU(d, b) : hn::LoadN(d, b, columns);
    const auto right = kVectors == 2 ? hn::LoadU(d, b + lanes) : left;
    __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      const auto x = hn::Set(d, a[row * a_stride]);
      sums[row][0] = hn::MulAdd(x, left, sums[row][0]);
      if constexpr (kVectors == 2) {
        sums[row][1] = hn::MulAdd(x, right, sums[row][1]);
      }
    }
    ++a;
    b += b_stride;
    ahead += pass.ahead_step;
  }
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    float* c = pass.c + row * shape.columns;
    if constexpr (kVectors == 2) {
      hn::StoreU(sums[row][0], d, c);
      hn::StoreU(sums[row][1], d, c + lanes);
    } else {
      hn::StoreN(sums[row][0], d, c, columns);
    }
  }
}

using PassLoop = void (*)(const GemmShape&, const Pass&);
template <int kVectors>
constexpr PassLoop kPasses[kMaxRows] = {
    RunPass<1, kVectors>, RunPass<2, kVectors>, RunPass<3, kVectors>,
    RunPass<4, kVectors>, RunPass<5, kVectors>, RunPass<6, kVectors>};

// `pass` has all the rows and columns of one panel.
void MultiplyPanel(const GemmShape& shape, Pass pass) {
  const int64_t lanes = hn::Lanes(D()), columns = pass.columns;
  const int64_t blocks = CeilDiv(shape.rows, kMaxRows);
  // The first few passes fetch the next panel between them.
  int64_t fetches = std::min(blocks * CeilDiv(columns, 2 * lanes),
                             CeilDiv(shape.b_stride, 4));
  pass.ahead_step /= fetches;
  const Pass panel = pass;
  for (int64_t column = 0; column < columns; column += pass.columns) {
    const bool wide = columns - column >= 2 * lanes;
    pass.columns = wide ? 2 * lanes : std::min(lanes, columns - column);
    pass.b = panel.b + column;
    for (int64_t row = 0, left = blocks; left > 0; --left) {
      // Nearly equal blocks, since one of few rows waits on its own sums.
      const int64_t rest = shape.rows - row;
      const int64_t rows = rest > 4 * kMaxRows ? kMaxRows : CeilDiv(rest, left);
      pass.a = panel.a + row * shape.a_stride;
      pass.c = panel.c + row * shape.columns + column;
      (wide ? kPasses<2> : kPasses<1>)[rows - 1](shape, pass);
      row += rows;
      if (--fetches > 0) {
        pass.ahead += pass.ahead_step * shape.depth;
      } else {
        pass.ahead_step = 0;
      }
    }
  }
}

void MultiplyPanels(const GemmShape& shape, const float* a, const float* b,
                    float* c) {
  const int64_t width = shape.packed ? shape.b_stride : shape.columns;
  for (int64_t column = 0; column < shape.columns; column += width) {
    const float* next = shape.packed ? b + shape.panel_size() : b;
    MultiplyPanel(shape,
                  {a, b, c + column,
                   static_cast<size_t>(std::min(width, shape.columns - column)),
                   reinterpret_cast<const char*>(next),
                   shape.packed ? width * int64_t{sizeof(float)} : 0});
    b = next;
  }
}

}  // namespace
}  // namespace tensord::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::matmul {

HWY_EXPORT(MultiplyPanels);

void Multiply(const GemmShape& shape, const float* a, const float* b,
              float* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanels)(shape, a, b, c);
}

}  // namespace tensord::matmul
#endif
