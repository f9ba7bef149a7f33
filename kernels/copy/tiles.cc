#include "kernels/copy/tiles.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Moves a tile's lines, of cells that are kWidth bytes wide.
template <int kWidth, class D>
struct WholeCells {
  explicit WholeCells(int64_t) {}

  HWY_INLINE hn::Vec<D> Load(const std::byte* from) const {
    return hn::LoadU(D(), reinterpret_cast<const uint8_t*>(from));
  }
  HWY_INLINE void Store(hn::Vec<D> line, std::byte* to) const {
    hn::StoreU(line, D(), reinterpret_cast<uint8_t*>(to));
  }
};

// The same for narrower cells, such as RGB pixels, which are spread out to
// kWidth bytes while they are in registers.
template <int kWidth, class D>
struct NarrowCells {
  static constexpr int kBytes = hn::MaxLanes(D());

  explicit NarrowCells(int64_t cell) : bytes(kBytes / kWidth * cell) {
    uint8_t to_wide[kBytes] = {};
    uint8_t to_narrow[kBytes] = {};
    for (int wide = 0, narrow = 0; wide < kBytes; wide += kWidth) {
      for (int i = 0; i < cell; ++i, ++narrow) {
        to_wide[wide + i] = narrow;
        to_narrow[narrow] = wide + i;
      }
    }
    spread = hn::LoadU(D(), to_wide);
    pack = hn::LoadU(D(), to_narrow);
  }

  HWY_INLINE hn::Vec<D> Load(const std::byte* from) const {
    return hn::TableLookupLanes(
        hn::LoadN(D(), reinterpret_cast<const uint8_t*>(from), bytes),
        hn::IndicesFromVec(D(), spread));
  }
  HWY_INLINE void Store(hn::Vec<D> line, std::byte* to) const {
    hn::StoreN(hn::TableLookupLanes(line, hn::IndicesFromVec(D(), pack)), D(),
               reinterpret_cast<uint8_t*>(to), bytes);
  }

  size_t bytes;
  hn::Vec<D> spread;
  hn::Vec<D> pack;
};

// Transposes kCount lines in units of kWidth bytes, by riffling the first half
// of them with the second, log2(kCount) times. Units under 16 bytes stay within
// their 16-byte block.
template <int kWidth, int kCount,
          int kRounds = std::countr_zero<unsigned>(kCount), class D>
HWY_INLINE void Riffle(D d, hn::Vec<D>* lines) {
  if constexpr (kRounds > 0) {
    const hn::Repartition<hwy::UnsignedFromSize<std::min(kWidth, 8)>, D> units;
    hn::Vec<D> next[kCount];
    HWY_UNROLL(16)
    for (int i = 0; i < kCount / 2; ++i) {
      const auto a = hn::BitCast(units, lines[i]);
      const auto b = hn::BitCast(units, lines[i + kCount / 2]);
      if constexpr (kWidth == 16) {
        next[2 * i] = hn::BitCast(d, hn::InterleaveLowerBlocks(units, a, b));
        next[2 * i + 1] =
            hn::BitCast(d, hn::InterleaveUpperBlocks(units, a, b));
      } else {
        next[2 * i] = hn::BitCast(d, hn::InterleaveLower(units, a, b));
        next[2 * i + 1] = hn::BitCast(d, hn::InterleaveUpper(units, a, b));
      }
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kCount; ++i) lines[i] = next[i];
    Riffle<kWidth, kCount, kRounds - 1>(d, lines);
  }
}

// Reads and writes whole vectors, each once, so that lines which compete for
// one cache set need not stay in it.
template <int kWidth, class D, class Cells>
HWY_INLINE void TransposeTile(D d, const Cells& cells, const std::byte* src,
                              const int64_t* column_src, std::byte* dst,
                              const int64_t* row_dst) {
  constexpr int kBlocks = std::max<int>(hn::MaxLanes(D()) / 16, 1);
  constexpr int kPerBlock = hn::MaxLanes(D()) / kWidth / kBlocks;
  hn::Vec<D> groups[kBlocks][kPerBlock];
  HWY_UNROLL(4)
  for (int block = 0; block < kBlocks; ++block) {
    HWY_UNROLL(16)
    for (int i = 0; i < kPerBlock; ++i) {
      groups[block][i] = cells.Load(src + column_src[block * kPerBlock + i]);
    }
    Riffle<kWidth, kPerBlock>(d, groups[block]);
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kPerBlock; ++i) {
    hn::Vec<D> lines[kBlocks];
    HWY_UNROLL(4)
    for (int block = 0; block < kBlocks; ++block) {
      lines[block] = groups[block][i];
    }
    Riffle<16, kBlocks>(d, lines);
    HWY_UNROLL(4)
    for (int block = 0; block < kBlocks; ++block) {
      cells.Store(lines[block], dst + row_dst[block * kPerBlock + i]);
    }
  }
}

template <template <int, class> class Cells, int kWidth, int kBytes>
void TransposeBlock(const TileBlock& block) {
  using D = hn::FixedTag<uint8_t, kBytes>;
  constexpr int64_t kSide = kBytes / kWidth;
  const auto [src, column_src, dst, row_dst, rows, columns, cell, prefetch] =
      block;
  const Cells<kWidth, D> cells(cell);
  for (int64_t row = 0; row < rows; row += kSide) {
    const int64_t i = std::min(row, rows - kSide);
    for (int64_t column = 0; column < columns; column += kSide) {
      const int64_t j = std::min(column, columns - kSide);
      if (prefetch) {
        // A tile's lines are more streams than the hardware follows. These are
        // the lines of the tile below.
        const int64_t below = std::min(row + kSide, rows - kSide);
        for (int k = 0; k < kSide; ++k) {
          __builtin_prefetch(src + i * cell + column_src[j + k] + 127, 0, 2);
          __builtin_prefetch(dst + j * cell + row_dst[below + k], 0, 2);
        }
      }
      TransposeTile<kWidth>(D(), cells, src + i * cell, column_src + j,
                            dst + j * cell, row_dst + i);
    }
  }
}

// Adds the routine for vectors of kBytes, and those for shorter ones.
template <template <int, class> class Cells, int kWidth, int kLeastBytes,
          int kBytes = HWY_MAX_BYTES>
void AddRoutines(std::vector<TileRoutine>& routines) {
  if constexpr (kBytes >= kLeastBytes && kBytes > kWidth) {
    constexpr unsigned kSide = kBytes / kWidth;
    constexpr double kCyclesPerStep = kBytes == 64 ? 0.8 : 0.45;
    routines.push_back(
        {kSide, kSide * (std::countr_zero(kSide) + 2) * kCyclesPerStep + 2,
         TransposeBlock<Cells, kWidth, kBytes>});
    AddRoutines<Cells, kWidth, kLeastBytes, kBytes / 2>(routines);
  }
}

void AddRoutinesFor(int64_t cell, std::vector<TileRoutine>& routines) {
  if (cell == 1) AddRoutines<WholeCells, 1, 8>(routines);
  if (cell == 2) AddRoutines<WholeCells, 2, 8>(routines);
  if (cell == 4) AddRoutines<WholeCells, 4, 16>(routines);
  if (cell == 8) AddRoutines<WholeCells, 8, 16>(routines);
  if (cell == 16) AddRoutines<WholeCells, 16, 32>(routines);
  // Only the target with 64-byte vectors has cheap partial loads and stores.
  if (cell == 3) AddRoutines<NarrowCells, 4, 64>(routines);
  if (cell > 4 && cell < 8) AddRoutines<NarrowCells, 8, 64>(routines);
  if (cell > 8 && cell < 16) AddRoutines<NarrowCells, 16, 64>(routines);
}

}  // namespace
}  // namespace tensord::copy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::copy {

HWY_EXPORT(AddRoutinesFor);

std::vector<TileRoutine> SelectTileRoutines(int64_t cell) {
  std::vector<TileRoutine> routines;
  HWY_DYNAMIC_DISPATCH(AddRoutinesFor)(cell, routines);
  return routines;
}

}  // namespace tensord::copy
#endif
