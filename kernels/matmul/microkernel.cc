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

// A kind of arithmetic on cells. Its largest block of sums, a row of B and a
// cell of A fill the registers.
template <typename T, int kRows, int kVectors>
struct Arithmetic {
  using Cell = T;
  using D = hn::CappedTag<T, 16>;
  using V = hn::Vec<D>;
  static constexpr int kMaxRows = kRows;
  static constexpr int kMaxVectors = kVectors;

  static HWY_INLINE V MulAdd(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }
};

constexpr bool kAvx512 = HWY_ARCH_X86 && HWY_MAX_BYTES == 64;

using Floats = Arithmetic<float, 6, kAvx512 ? 4 : 2>;
using Integers = Arithmetic<int32_t, 4, 2>;

// Without VNNI, Highway widens the bytes to 16 bits first, which is exact.
struct Bytes : Arithmetic<int32_t, kAvx512 ? 6 : 4, kAvx512 ? 4 : 2> {
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    return hn::SumOfMulQuadAccumulate(
        D(), hn::BitCast(hn::Repartition<uint8_t, D>(), a),
        hn::BitCast(hn::Repartition<int8_t, D>(), b), sum);
  }
};

// Some rows of A times a strip of B.
struct Pass {
  const char* a;
  const char* b;
  char* c;
  int64_t columns;

  // Each step in depth also fetches so many bytes of the next panel.
  const char* ahead;
  int64_t ahead_step;
};

// A strip is whole vectors, or one that may be partial.
template <typename Math, int kRows, int kVectors>
void RunPass(const GemmShape& shape, const Pass& pass) {
  using Cell = Math::Cell;
  const typename Math::D d;
  const size_t lanes = hn::Lanes(d), columns = pass.columns;
  const int64_t a_stride = shape.a_stride * 4, b_stride = shape.b_stride;
  const char *a = pass.a, *ahead = pass.ahead;
  const auto* b = reinterpret_cast<const Cell*>(pass.b);
  typename Math::V sums[kRows][kVectors], weights[kVectors];
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = hn::Zero(d);
  }
  HWY_UNROLL(2)
  for (int64_t k = shape.depth; k > 0; --k) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      weights[v] = kVectors > 1 ? hn::LoadU(d, b + v * lanes)
                                : hn::LoadN(d, b, columns);
    }
    __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      Cell cell;
      hwy::CopyBytes<4>(a + row * a_stride, &cell);
      const auto x = hn::Set(d, cell);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = Math::MulAdd(x, weights[v], sums[row][v]);
      }
    }
    a += 4;
    b += b_stride;
    ahead += pass.ahead_step;
  }
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int row = i / kVectors, v = i % kVectors;
    Cell* c = reinterpret_cast<Cell*>(pass.c) + row * shape.columns + v * lanes;
    if constexpr (kVectors > 1) {
      hn::StoreU(sums[row][v], d, c);
    } else {
      hn::StoreN(sums[row][v], d, c, columns);
    }
  }
}

using PassLoop = void (*)(const GemmShape&, const Pass&);

template <typename Math, int kRows = Math::kMaxRows,
          int kVectors = Math::kMaxVectors>
HWY_INLINE PassLoop FindPass(int64_t rows, int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) {
      return FindPass<Math, kRows, kVectors - 1>(rows, vectors);
    }
  }
  if constexpr (kRows > 1) {
    if (rows < kRows) return FindPass<Math, kRows - 1, kVectors>(rows, vectors);
  }
  return RunPass<Math, kRows, kVectors>;
}

// `pass` has all the rows and columns of one panel.
template <typename Math>
void MultiplyPanel(const GemmShape& shape, Pass pass) {
  constexpr int64_t kMaxRows = Math::kMaxRows;
  const int64_t lanes = hn::Lanes(typename Math::D()), columns = pass.columns;
  const int64_t blocks = CeilDiv(shape.rows, kMaxRows);
  // The first few passes fetch the next panel between them.
  int64_t fetches =
      std::min(blocks * CeilDiv(columns, Math::kMaxVectors * lanes),
               CeilDiv(shape.b_stride, 4));
  pass.ahead_step = std::min<int64_t>(pass.ahead_step / fetches, 64);
  const Pass panel = pass;
  for (int64_t column = 0; column < columns; column += pass.columns) {
    const int64_t vectors =
        std::clamp<int64_t>((columns - column) / lanes, 1, Math::kMaxVectors);
    pass.columns = std::min(vectors * lanes, columns - column);
    pass.b = panel.b + 4 * column;
    for (int64_t row = 0, left = blocks; left > 0; --left) {
      // Nearly equal blocks, since one of few rows waits on its own sums.
      const int64_t rest = shape.rows - row;
      const int64_t rows = rest > 4 * kMaxRows ? kMaxRows : CeilDiv(rest, left);
      pass.a = panel.a + 4 * row * shape.a_stride;
      pass.c = panel.c + 4 * (row * shape.columns + column);
      FindPass<Math>(rows, vectors)(shape, pass);
      row += rows;
      if (--fetches > 0) {
        pass.ahead += pass.ahead_step * shape.depth;
      } else {
        pass.ahead_step = 0;
      }
    }
  }
}

void MultiplyPanels(const GemmShape& shape, const char* a, const char* b,
                    char* c) {
  const auto multiply = shape.dtype == DType::kFloat32 ? MultiplyPanel<Floats>
                        : shape.dtype == DType::kUint8 ? MultiplyPanel<Bytes>
                                                       : MultiplyPanel<Integers>;
  const int64_t width = shape.packed ? shape.b_stride : shape.columns;
  for (int64_t column = 0; column < shape.columns; column += width) {
    const char* next = shape.packed ? b + 4 * shape.panel_size() : b;
    multiply(shape, {a, b, c + 4 * column,
                     std::min(width, shape.columns - column), next,
                     shape.packed ? 4 * width : 0});
    b = next;
  }
}

}  // namespace
}  // namespace tensord::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::matmul {

HWY_EXPORT(MultiplyPanels);

void Multiply(const GemmShape& shape, const void* a, const void* b, void* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanels)(shape, static_cast<const char*>(a),
                                       static_cast<const char*>(b),
                                       static_cast<char*>(c));
}

}  // namespace tensord::matmul
#endif
