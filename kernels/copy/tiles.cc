#include "kernels/copy/tiles.h"

#include <algorithm>
#include <bit>

#include "kernels/core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int Log2(int count) { return std::countr_zero<unsigned>(count); }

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
template <int kWidth, int kCount, int kRounds = Log2(kCount), class D>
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

// Three kinds of tile follow. Each reads kColumns lines of kRows cells.

// Reads and writes whole vectors, each once, so that lines which compete for
// one cache set need not stay in it.
template <template <int, class> class Cells, int kWidth, int kBytes>
struct SquareTile {
  using D = hn::FixedTag<uint8_t, kBytes>;
  static constexpr int kRows = kBytes / kWidth;
  static constexpr int kColumns = kRows;
  static constexpr int kSteps = kRows * (Log2(kRows) + 2);

  explicit SquareTile(int64_t cell) : cells(cell) {}

  HWY_INLINE void Move(const std::byte* src, const int64_t* column_src,
                       std::byte* dst, const int64_t* row_dst) const {
    constexpr int kBlocks = std::max(kBytes / 16, 1);
    constexpr int kPerBlock = kRows / kBlocks;
    hn::Vec<D> groups[kBlocks][kPerBlock];
    HWY_UNROLL(4)
    for (int block = 0; block < kBlocks; ++block) {
      HWY_UNROLL(16)
      for (int i = 0; i < kPerBlock; ++i) {
        groups[block][i] = cells.Load(src + column_src[block * kPerBlock + i]);
      }
      Riffle<kWidth, kPerBlock>(D(), groups[block]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kPerBlock; ++i) {
      hn::Vec<D> lines[kBlocks];
      HWY_UNROLL(4)
      for (int block = 0; block < kBlocks; ++block) {
        lines[block] = groups[block][i];
      }
      Riffle<16, kBlocks>(D(), lines);
      HWY_UNROLL(4)
      for (int block = 0; block < kBlocks; ++block) {
        cells.Store(lines[block], dst + row_dst[block * kPerBlock + i]);
      }
    }
  }

  Cells<kWidth, D> cells;
};

// Reads short lines, one into each 16-byte block of a vector. For narrow cells
// that takes far fewer registers than a square.
template <int kWidth, int kLineBytes, int kBytes>
struct WideTile {
  static constexpr int kPerBlock = 16 / kWidth;
  static constexpr int kRows = kLineBytes / kWidth;
  static constexpr int kColumns = kBytes / kWidth;
  static constexpr int kSteps = kColumns + kRows * (Log2(kPerBlock) + 1);

  explicit WideTile(int64_t) {}

  template <class D>
  static HWY_INLINE hn::Vec<D> Gather(D d, const std::byte* src,
                                      const int64_t* column_src) {
    if constexpr (hn::MaxLanes(D()) == 16) {
      return hn::ResizeBitCast(
          d, hn::LoadU(hn::FixedTag<uint8_t, kLineBytes>(),
                       reinterpret_cast<const uint8_t*>(src + *column_src)));
    } else {
      const hn::Half<D> half;
      return hn::Combine(
          d, Gather(half, src, column_src + hn::MaxLanes(half) / kWidth),
          Gather(half, src, column_src));
    }
  }

  HWY_INLINE void Move(const std::byte* src, const int64_t* column_src,
                       std::byte* dst, const int64_t* row_dst) const {
    const hn::FixedTag<uint8_t, kBytes> d;
    hn::Vec<decltype(d)> lines[kPerBlock];
    HWY_UNROLL(16)
    for (int i = 0; i < kPerBlock; ++i) {
      lines[i] = Gather(d, src, column_src + i);
    }
    Riffle<kWidth, kPerBlock>(d, lines);
    HWY_UNROLL(16)
    for (int i = 0; i < kRows; ++i) {
      hn::StoreU(lines[i], d, reinterpret_cast<uint8_t*>(dst + row_dst[i]));
    }
  }
};

// The converse: it reads whole vectors, and writes each as several short lines.
template <int kWidth, int kLineBytes, int kBytes>
struct TallTile {
  static constexpr int kRows = kBytes / kWidth;
  static constexpr int kColumns = kLineBytes / kWidth;
  static constexpr int kSteps = 2 * kRows + kColumns * (Log2(kColumns) + 1);

  explicit TallTile(int64_t) {}

  template <class D>
  static HWY_INLINE void Scatter(D d, hn::Vec<D> lines, std::byte* dst,
                                 const int64_t* row_dst) {
    constexpr int kHeld = hn::MaxLanes(D());
    if constexpr (kHeld == kLineBytes) {
      hn::StoreU(lines, d, reinterpret_cast<uint8_t*>(dst + *row_dst));
    } else {
      const hn::Half<D> half;
      Scatter(half, hn::LowerHalf(half, lines), dst, row_dst);
      Scatter(half, hn::UpperHalf(half, lines), dst,
              row_dst + (kHeld == 16 ? 1 : kHeld / 2 / kWidth));
    }
  }

  HWY_INLINE void Move(const std::byte* src, const int64_t* column_src,
                       std::byte* dst, const int64_t* row_dst) const {
    const hn::FixedTag<uint8_t, kBytes> d;
    hn::Vec<decltype(d)> lines[kColumns];
    HWY_UNROLL(16)
    for (int i = 0; i < kColumns; ++i) {
      lines[i] =
          hn::LoadU(d, reinterpret_cast<const uint8_t*>(src + column_src[i]));
    }
    Riffle<kWidth, kColumns>(d, lines);
    HWY_UNROLL(16)
    for (int i = 0; i < kColumns; ++i) {
      Scatter(d, lines[i], dst, row_dst + i * (16 / kLineBytes));
    }
  }
};

// Starts the next kCount fetches of `ahead`, if it has so many.
template <int kCount>
HWY_INLINE void Fetch(Lookahead& ahead) {
  if (ahead.offsets.size() < kCount) return;
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) {
    __builtin_prefetch(ahead.base + ahead.offsets[k], 0, 2);
    __builtin_prefetch(ahead.base + ahead.offsets[k] + 64, 0, 2);
  }
  ahead.offsets.remove_prefix(kCount);
}

template <class Tile, int kWidth>
void TransposeBlock(const TileBlock& block) {
  constexpr int kFetches =
      CeilDiv(Tile::kRows * Tile::kColumns * kWidth, Lookahead::kBytes);
  auto [src, column_src, dst, row_dst, rows, columns, cell, next_src,
        next_dst] = block;
  const Tile tile(cell);

  for (int64_t row = 0; row < rows; row += Tile::kRows) {
    const int64_t i = std::min(row, rows - Tile::kRows);
    // No store can alias a copy, so a short one stays in registers.
    constexpr int kCopied = std::min(Tile::kRows, 8);
    int64_t copy[kCopied];
    HWY_UNROLL(8)
    for (int k = 0; k < kCopied; ++k) copy[k] = row_dst[i + k];
    for (int64_t column = 0; column < columns; column += Tile::kColumns) {
      const int64_t j = std::min(column, columns - Tile::kColumns);
      Fetch<kFetches>(next_src);
      Fetch<kFetches>(next_dst);
      tile.Move(src + i * cell, column_src + j, dst + j * cell,
                kCopied == Tile::kRows ? copy : row_dst + i);
    }
  }
}

template <class Tile, int kWidth>
void Add(std::vector<TileRoutine>& routines) {
  constexpr double kCyclesPerStep =
      std::max(Tile::kRows, Tile::kColumns) * kWidth == 64 ? 0.8 : 0.45;
  routines.push_back({Tile::kRows, Tile::kColumns,
                      Tile::kSteps * kCyclesPerStep + 4,
                      TransposeBlock<Tile, kWidth>});
}

// Adds the tiles for vectors of kBytes, and those for shorter ones.
template <int kWidth, int kBytes = HWY_MAX_BYTES>
void AddWholeCells(std::vector<TileRoutine>& routines) {
  if constexpr (kBytes > kWidth && kBytes >= (kWidth <= 2 ? 8 : 16)) {
    if constexpr (kWidth > 2 || kBytes <= 16) {
      Add<SquareTile<WholeCells, kWidth, kBytes>, kWidth>(routines);
    }
    if constexpr (kWidth <= 4 && kBytes > 16) {
      Add<WideTile<kWidth, 16, kBytes>, kWidth>(routines);
      Add<TallTile<kWidth, 16, kBytes>, kWidth>(routines);
    }
    if constexpr (kWidth <= 2 && kBytes == std::min(HWY_MAX_BYTES, 32)) {
      Add<WideTile<kWidth, 8, kBytes>, kWidth>(routines);
      Add<TallTile<kWidth, 8, kBytes>, kWidth>(routines);
    }
    AddWholeCells<kWidth, kBytes / 2>(routines);
  }
}

// Only the target with 64-byte vectors has cheap partial loads and stores.
template <int kWidth>
void AddNarrowCells(std::vector<TileRoutine>& routines) {
  if constexpr (HWY_MAX_BYTES == 64) {
    Add<SquareTile<NarrowCells, kWidth, HWY_MAX_BYTES>, kWidth>(routines);
  }
}

void AddRoutinesFor(int64_t cell, std::vector<TileRoutine>& routines) {
  if (cell == 1) AddWholeCells<1>(routines);
  if (cell == 2) AddWholeCells<2>(routines);
  if (cell == 4) AddWholeCells<4>(routines);
  if (cell == 8) AddWholeCells<8>(routines);
  if (cell == 16) AddWholeCells<16>(routines);
  if (cell == 3) AddNarrowCells<4>(routines);
  if (cell > 4 && cell < 8) AddNarrowCells<8>(routines);
  if (cell > 8 && cell < 16) AddNarrowCells<16>(routines);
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
