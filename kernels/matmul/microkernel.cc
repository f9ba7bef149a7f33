#include "kernels/matmul/microkernel.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul/microkernel.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/matmul/sink-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::matmul::HWY_NAMESPACE {
namespace {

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

template <typename V>
HWY_INLINE V AddAtOnce(V sum, V term) {
  sum = hn::Add(sum, term);
#if HWY_ARCH_X86
  asm("" : "+x"(sum.raw));  // Or GCC puts off the additions, and spills.
#endif
  return sum;
}

// A cell is two numbers of 16 bits.
struct Pairs : Arithmetic<int32_t, 6, 2> {
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    const hn::Repartition<int16_t, D> halves;
    return AddAtOnce(sum, hn::WidenMulPairwiseAdd(D(), hn::BitCast(halves, a),
                                                  hn::BitCast(halves, b)));
  }
};

// Faster than Pairs, but it adds each two products in 16 bits, which saturate.
struct SmallBytes : Arithmetic<int32_t, 4, 2> {
  using Halves = hn::Repartition<int16_t, D>;

  static HWY_INLINE auto AddPairs(V a, V b) {
    return hn::SatWidenMulPairwiseAdd(
        Halves(), hn::BitCast(hn::Repartition<uint8_t, D>(), a),
        hn::BitCast(hn::Repartition<int8_t, D>(), b));
  }

  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    return AddAtOnce(sum, hn::WidenMulPairwiseAdd(D(), AddPairs(a, b),
                                                  hn::Set(Halves(), 1)));
  }

  // Whether every weight is from -64 to 64, as quantizers can keep them.
  static bool Suit(const char* panel, int64_t cells) {
    const hn::Repartition<uint8_t, D> d;
    const auto* bytes = reinterpret_cast<const uint8_t*>(panel);
    auto largest = hn::Zero(d);
    HWY_UNROLL(4)
    for (int64_t i = 0; i < 4 * cells; i += hn::Lanes(d)) {
      largest =
          hn::Max(largest, hn::Add(hn::LoadU(d, bytes + i), hn::Set(d, 64)));
    }
    return hn::ReduceMax(d, largest) <= 128;
  }
};

// Some blocks of rows of A times a strip of B.
struct Pass {
  const char* a;
  const char* b;
  Sink sink;
  int64_t columns;

  // Each step in depth also fetches so many bytes of what is needed next.
  const char* ahead;
  int64_t ahead_step;
};

// A strip is whole vectors, or one that may be partial.
template <typename Math, int kRows, int kVectors>
HWY_FLATTEN void RunPass(const GemmShape& shape, Pass& pass, int64_t first,
                         int64_t blocks) {
  using Cell = Math::Cell;
  const typename Math::D d;
  const int64_t lanes = hn::Lanes(d), columns = pass.columns;
  const int64_t a_stride = shape.a_stride * 4, b_stride = shape.b_stride;
  const int64_t ahead_step = pass.ahead_step;
  const char* ahead = pass.ahead;
  for (; blocks > 0; --blocks, first += kRows) {
    const char* a = pass.a + first * a_stride;
    const auto* b = reinterpret_cast<const Cell*>(pass.b);
    typename Math::V sums[kRows][kVectors], weights[kVectors];
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = hn::Zero(d);
    }
    if (const float* residual = pass.sink.residual) {
      HWY_UNROLL(6)
      for (int row = 0; row < kRows; ++row) {
        for (int x = 0; x < kVectors * lanes; x += 16) {
          __builtin_prefetch(residual + (first + row) * pass.sink.stride + x);
        }
      }
    }
    HWY_UNROLL(4)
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
      ahead += ahead_step;
    }
    if (kVectors > 1 || columns == lanes) {
      Drain</*kPartial=*/false>(d, sums, pass.sink, first, 0, columns);
    } else {
      Drain</*kPartial=*/true>(d, sums, pass.sink, first, 0, columns);
    }
  }
  pass.ahead = ahead;
}

using PassLoop = void (*)(const GemmShape&, Pass&, int64_t, int64_t);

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

// `panel` has all the rows and columns of one, and the bytes to fetch in all.
template <typename Math>
void MultiplyPanel(const GemmShape& shape, const Pass& panel) {
  const int64_t lanes = hn::Lanes(typename Math::D());
  // Nearly equal blocks, since one of few rows waits on its own sums.
  const int64_t blocks = CeilDiv(shape.rows, Math::kMaxRows);
  const int64_t rows = shape.rows / blocks, longer = shape.rows % blocks;
  const int64_t steps =
      shape.depth * blocks * CeilDiv(panel.columns, Math::kMaxVectors * lanes);
  Pass pass = panel;
  pass.ahead_step = std::min<int64_t>(CeilDiv(panel.ahead_step, steps), 64);
  for (int64_t column = 0; column < panel.columns; column += pass.columns) {
    const int64_t vectors = std::clamp<int64_t>(
        (panel.columns - column) / lanes, 1, Math::kMaxVectors);
    pass.columns = std::min(vectors * lanes, panel.columns - column);
    pass.b = panel.b + 4 * column;
    pass.sink = panel.sink.From(0, column);
    if (longer > 0) FindPass<Math>(rows + 1, vectors)(shape, pass, 0, longer);
    FindPass<Math>(rows, vectors)(shape, pass, longer * (rows + 1),
                                  blocks - longer);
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
    even[i] = static_cast<Byte>(in[2 * i]);     // NOLINT(*-signed-char-misuse)
    odd[i] = static_cast<Byte>(in[2 * i + 1]);  // NOLINT(*-signed-char-misuse)
  }
}

// A is widened for the first panel that needs it.
void MultiplyBytes(const GemmShape& shape, Pass panel,
                   [[maybe_unused]] char* scratch,
                   [[maybe_unused]] bool& widened) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  MultiplyPanel<Bytes>(shape, panel);
#else
  const int64_t cells = shape.depth * shape.b_stride;
#if HWY_TARGET == HWY_AVX2
  if (SmallBytes::Suit(panel.b, cells))
    return MultiplyPanel<SmallBytes>(shape, panel);
#endif
  GemmShape wide = shape;
  wide.depth = wide.a_stride = 2 * shape.depth;
  char* a = scratch + 8 * cells;
  for (int64_t row = 0; !widened && row < shape.rows; ++row) {
    Widen<uint16_t>(panel.a + 4 * row * shape.a_stride, shape.depth,
                    a + 4 * row * wide.a_stride);
  }
  widened = true;
  Widen<int16_t>(panel.b, cells, scratch);
  panel.a = a;
  panel.b = scratch;
  MultiplyPanel<Pairs>(wide, panel);
#endif
}

void MultiplyAny(const GemmShape& shape, const char* a, const char* b,
                 const Sink& sink, char* scratch, absl::Span<const char> next) {
  const int64_t width = shape.packed ? shape.b_stride : shape.columns;
  const int64_t bytes = shape.packed ? 4 * shape.panel_size() : 0;
  bool widened = false;
  for (int64_t column = 0; column < shape.columns;
       column += width, b += bytes) {
    const absl::Span<const char> ahead =
        next.empty()
            ? absl::Span<const char>(b + bytes, bytes)
            : Portion(next, column / width, CeilDiv(shape.columns, width));
    const Pass panel = {a,
                        b,
                        sink.From(0, column),
                        std::min(width, shape.columns - column),
                        ahead.data(),
                        std::ssize(ahead)};
    if (shape.dtype == DType::kFloat32) {
      MultiplyPanel<Floats>(shape, panel);
    } else if (shape.dtype == DType::kInt32) {
      MultiplyPanel<Integers>(shape, panel);
    } else {
      MultiplyBytes(shape, panel, scratch, widened);
    }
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

void Multiply(const GemmShape& shape, const void* a, const void* b,
              const Sink& sink, void* scratch, absl::Span<const char> next) {
  HWY_DYNAMIC_DISPATCH(MultiplyAny)(shape, static_cast<const char*>(a),
                                    static_cast<const char*>(b), sink,
                                    static_cast<char*>(scratch), next);
}

}  // namespace tensord::matmul
#endif
