#include "kernels/copy/rows.h"

#include <algorithm>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kVector = HWY_MAX_BYTES;

// The source of a copy.
struct Memory {
  const std::byte* src;

  static constexpr int64_t kPeriod = 1;

  template <int kBytes>
  HWY_INLINE void Put(int64_t offset, std::byte* dst) const {
    if constexpr (kBytes < 16) {
      std::memcpy(dst + offset, src + offset, kBytes);
    } else {
      const hn::FixedTag<uint8_t, kBytes> d;
      hn::StoreU(hn::LoadU(d, reinterpret_cast<const uint8_t*>(src + offset)),
                 d, reinterpret_cast<uint8_t*>(dst + offset));
    }
  }
};

// The source of a fill.
struct Pattern {
  uint64_t bits;

  static constexpr int64_t kPeriod = 8;

  template <int kBytes>
  HWY_INLINE void Put(int64_t offset, std::byte* dst) const {
    if constexpr (kBytes < 16) {
      std::memcpy(dst + offset, &bits, kBytes);
    } else {
      const hn::FixedTag<uint8_t, kBytes> d;
      hn::StoreU(
          hn::BitCast(d,
                      hn::Set(hn::Repartition<uint64_t, decltype(d)>(), bits)),
          d, reinterpret_cast<uint8_t*>(dst + offset));
    }
  }
};

// Three ways to write a run, for sizes of exactly kBytes, up to twice kBytes,
// and more than two vectors.
template <int kBytes>
struct Once {
  template <typename Source>
  static HWY_INLINE void Write(Source source, int64_t, std::byte* dst) {
    source.template Put<kBytes>(0, dst);
  }
};

template <int kBytes>
struct BothEnds {
  template <typename Source>
  static HWY_INLINE void Write(Source source, int64_t bytes, std::byte* dst) {
    source.template Put<kBytes>(0, dst);
    source.template Put<kBytes>(bytes - kBytes, dst);
  }
};

struct AlignedLoop {
  template <typename Source>
  static HWY_INLINE void Write(Source source, int64_t bytes, std::byte* dst) {
    source.template Put<kVector>(0, dst);
    int64_t at = (kVector - reinterpret_cast<uintptr_t>(dst) % kVector) &
                 -Source::kPeriod;
    for (; at + 2 * kVector < bytes; at += 2 * kVector) {
      source.template Put<kVector>(at, dst);
      source.template Put<kVector>(at + kVector, dst);
    }
    if (at + kVector < bytes) source.template Put<kVector>(at, dst);
    source.template Put<kVector>(bytes - kVector, dst);
  }
};

// Runs `loop` with the way of writing that suits `bytes`, so that the loop
// itself has no branches on the size.
template <int kBytes = 1, typename Loop>
HWY_INLINE void ForSize(int64_t bytes, const Loop& loop) {
  if constexpr (kBytes > kVector) {
    if (bytes == kBytes) return loop.template Run<BothEnds<kVector>>();
    loop.template Run<AlignedLoop>();
  } else if (bytes == kBytes) {
    loop.template Run<Once<kBytes>>();
  } else if (kBytes > 1 && bytes < 2 * kBytes) {
    loop.template Run<BothEnds<kBytes>>();
  } else {
    ForSize<2 * kBytes>(bytes, loop);
  }
}

struct CopyLoop {
  Rows rows;
  int64_t bytes;

  template <typename Way>
  HWY_INLINE void Run() const {
    for (int64_t i = 0; i < rows.count; ++i) {
      Way::Write(Memory{rows.src + i * rows.src_stride}, bytes,
                 rows.dst + i * rows.dst_stride);
    }
  }
};

template <typename Cell>
struct FillLoop {
  Rows rows;
  int64_t bytes;

  template <typename Way>
  HWY_INLINE void Run() const {
    constexpr uint64_t kSpread = ~uint64_t{0} / hwy::LimitsMax<Cell>();
    for (int64_t i = 0; i < rows.count; ++i) {
      Cell cell;
      std::memcpy(&cell, rows.src + i * rows.src_stride, sizeof(cell));
      Way::Write(Pattern{cell * kSpread}, bytes,
                 rows.dst + i * rows.dst_stride);
    }
  }
};

struct GatherLoop {
  Rows rows;
  absl::Span<const int64_t> offsets;
  int64_t cell;

  template <typename Way>
  HWY_INLINE void Run() const {
    for (int64_t i = 0; i < rows.count; ++i) {
      const std::byte* src = rows.src + i * rows.src_stride;
      std::byte* dst = rows.dst + i * rows.dst_stride;
      HWY_UNROLL(2)
      for (const int64_t offset : offsets) {
        Way::Write(Memory{src + offset}, cell, dst);
        dst += cell;
      }
    }
  }
};

HWY_NOINLINE void Copy(const Rows& rows, int64_t bytes) {
  ForSize(bytes, CopyLoop{rows, bytes});
}

// Doubles what each row has, until that would no longer be in the L1 cache.
void RepeatByDoubling(const Rows& rows, int64_t cell, int64_t bytes) {
  Copy(rows, cell);
  for (int64_t done = cell, piece = cell; done < bytes; done += piece) {
    if (2 * piece < kCachedBytes) piece = done;
    Copy({rows.dst, rows.dst_stride, rows.dst + done, rows.dst_stride,
          rows.count},
         std::min(piece, bytes - done));
  }
}

void Repeat(const Rows& rows, int64_t cell, int64_t bytes) {
  switch (cell) {
    case 1:
      return ForSize<1>(bytes, FillLoop<uint8_t>{rows, bytes});
    case 2:
      return ForSize<2>(bytes, FillLoop<uint16_t>{rows, bytes});
    case 4:
      return ForSize<4>(bytes, FillLoop<uint32_t>{rows, bytes});
    case 8:
      return ForSize<8>(bytes, FillLoop<uint64_t>{rows, bytes});
    default:
      return RepeatByDoubling(rows, cell, bytes);
  }
}

void Gather(const Rows& rows, absl::Span<const int64_t> offsets, int64_t cell) {
  ForSize(cell, GatherLoop{rows, offsets, cell});
}

RowRoutines Routines() { return {Copy, Repeat, Gather}; }

}  // namespace
}  // namespace tensord::copy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::copy {

HWY_EXPORT(Routines);

RowRoutines SelectRowRoutines() { return HWY_DYNAMIC_DISPATCH(Routines)(); }

}  // namespace tensord::copy
#endif
