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

// With VNNI, which every AVX-512 target of ours has.
struct Bytes : Arithmetic<int32_t, 6, 4> {
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    return hn::SumOfMulQuadAccumulate(
        D(), hn::BitCast(hn::Repartition<uint8_t, D>(), a),
        hn::BitCast(hn::Repartition<int8_t, D>(), b), sum);
  }
};

// A cell is two numbers of 16 bits.
struct Pairs : Arithmetic<int32_t, 6, 2> {
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    const hn::Repartition<int16_t, D> halves;
    sum = hn::Add(sum, hn::WidenMulPairwiseAdd(D(), hn::BitCast(halves, a),
                                               hn::BitCast(halves, b)));
#if HWY_ARCH_X86
    asm("" : "+x"(sum.raw));  // Or GCC puts off the additions, and spills.
#endif
    return sum;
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

// `prepare` gives a panel in the form that `shape` describes.
template <typename Math, typename Prepare>
void MultiplyPanels(const GemmShape& shape, Pass pass, int64_t panel_bytes,
                    Prepare prepare) {
  const int64_t width = shape.packed ? shape.b_stride : shape.columns;
  const char* b = pass.b;
  for (int64_t column = 0; column < shape.columns; column += width) {
    pass.b = prepare(b);
    pass.columns = std::min(width, shape.columns - column);
    pass.ahead = b += panel_bytes;
    pass.ahead_step = panel_bytes / shape.depth;
    MultiplyPanel<Math>(shape, pass);
    pass.c += 4 * width;
  }
}

// Widens `cells` of bytes into twice as many of pairs: first those of bytes 0
// and 2, then those of bytes 1 and 3.
template <typename Half>
void Widen(const char* from, int64_t cells, char* to) {
  const hn::ScalableTag<Half> d;
  const hn::Repartition<uint8_t, decltype(d)> bytes;
  const auto* in = reinterpret_cast<const uint8_t*>(from);
  auto *even = reinterpret_cast<Half*>(to), *odd = even + 2 * cells;
  const int64_t lanes = hn::Lanes(d), count = 2 * cells;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto v = hn::BitCast(d, hn::LoadU(bytes, in + 2 * i));
    hn::StoreU(hn::ShiftRight<8>(hn::ShiftLeft<8>(v)), d, even + i);
    hn::StoreU(hn::ShiftRight<8>(v), d, odd + i);
  }
  using Byte = hwy::MakeNarrow<Half>;
  for (; i < count; ++i) {
    even[i] = static_cast<Byte>(in[2 * i]);  // NOLINT(*-signed-char-misuse)
    odd[i] = static_cast<Byte>(in[2 * i + 1]);  // NOLINT(*-signed-char-misuse)
  }
}

// The one instruction that multiplies bytes without VNNI saturates.
template <typename Math>
void MultiplyWidened(const GemmShape& shape, Pass pass, char* scratch) {
  GemmShape wide = shape;
  wide.depth = wide.a_stride = 2 * shape.depth;
  char* a = scratch + 4 * wide.panel_size();
  for (int64_t row = 0; row < shape.rows; ++row) {
    Widen<uint16_t>(pass.a + 4 * row * shape.a_stride, shape.depth,
                    a + 4 * row * wide.a_stride);
  }
  pass.a = a;
  MultiplyPanels<Math>(wide, pass, 4 * shape.panel_size(), [&](const char* b) HWY_ATTR {
    Widen<int16_t>(b, shape.depth * shape.b_stride, scratch);
    return scratch;
  });
}

void MultiplyAny(const GemmShape& shape, const char* a, const char* b, char* c,
                 [[maybe_unused]] char* scratch) {
  const int64_t bytes = shape.packed ? 4 * shape.panel_size() : 0;
  const auto as_it_is = [](const char* panel) { return panel; };
  if (shape.dtype == DType::kFloat32) {
    MultiplyPanels<Floats>(shape, {a, b, c}, bytes, as_it_is);
  } else if (shape.dtype == DType::kInt32) {
    MultiplyPanels<Integers>(shape, {a, b, c}, bytes, as_it_is);
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
    MultiplyPanels<Bytes>(shape, {a, b, c}, bytes, as_it_is);
#else
    MultiplyWidened<Pairs>(shape, {a, b, c}, scratch);
#endif
  }
}

}  // namespace
}  // namespace tensord::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::matmul {

HWY_EXPORT(MultiplyAny);

int64_t MultiplyScratchBytes(const GemmShape& shape) {
  if (shape.dtype != DType::kUint8) return 0;
  return 8 * (shape.panel_size() + RoundUp(shape.rows * shape.depth, 8));
}

void Multiply(const GemmShape& shape, const void* a, const void* b, void* c,
              void* scratch) {
  HWY_DYNAMIC_DISPATCH(MultiplyAny)(shape, static_cast<const char*>(a),
                                    static_cast<const char*>(b),
                                    static_cast<char*>(c),
                                    static_cast<char*>(scratch));
}

}  // namespace tensord::matmul
#endif
