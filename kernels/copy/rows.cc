#include "kernels/copy/rows.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/core/streams.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kVector = HWY_MAX_BYTES;
constexpr int kLongestUnrolled = 128;

// The shortest run that repays the setting up of CopyAbreast().
constexpr int64_t kLongRun = 512;

// The source of a copy.
struct Memory {
  const std::byte* src;

  static constexpr int64_t kPeriod = 1;

  template <int kBytes>
  HWY_INLINE void Put(int64_t offset, std::byte* dst) const {
    if constexpr (kBytes < 16) {
      std::memcpy(dst + offset, src + offset, kBytes);
    } else if constexpr (kBytes > kVector) {
      Put<kBytes / 2>(offset, dst);
      Put<kBytes / 2>(offset + kBytes / 2, dst);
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
    } else if constexpr (kBytes > kVector) {
      Put<kBytes / 2>(offset, dst);
      Put<kBytes / 2>(offset + kBytes / 2, dst);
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
// and more than kLongestUnrolled.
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
  if constexpr (kBytes == kLongestUnrolled) {
    if (bytes == kBytes) return loop.template Run<Once<kBytes>>();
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

struct FrameLoop {
  Rows rows;
  Frame frame;

  template <typename Way>
  HWY_INLINE void Run() const {
    // Borders are written first, and may run over into the body.
    constexpr int kStep = Frame::kShortestBody;
    const auto [before, body, after, cell, fill] = frame;
    const bool wide = std::max(before, after) > kStep;
    const int unused = 64 - 8 * cell;
    const uint64_t mask = ~uint64_t{0} >> unused;
    const uint64_t spread = ~uint64_t{0} / mask;
    uint64_t constant = 0;
    if (fill != nullptr) std::memcpy(&constant, fill, cell);
    Pattern left = {constant * spread};
    Pattern right = left;
    for (int64_t i = 0; i < rows.count; ++i) {
      const std::byte* const src = rows.src + i * rows.src_stride;
      std::byte* const dst = rows.dst + i * rows.dst_stride;
      if (fill == nullptr) {
        std::memcpy(&left.bits, src, 8);
        std::memcpy(&right.bits, src + body - 8, 8);
        left.bits = (left.bits & mask) * spread;
        right.bits = (right.bits >> unused) * spread;
      }
      left.Put<kStep>(0, dst);
      right.Put<kStep>(after - kStep, dst + before + body);
      if (HWY_UNLIKELY(wide)) {
        for (int64_t at = kStep; at < before; at += kStep)
          left.Put<kStep>(at, dst);
        for (int64_t end = after - kStep; end > 0; end -= kStep) {
          right.Put<kStep>(end - kStep, dst + before + body);
        }
      }
      Way::Write(Memory{src}, body, dst + before);
    }
  }
};

struct ReverseLoop {
  Rows rows;
  int64_t cell;
  int64_t bytes;

  template <typename Way>
  HWY_INLINE void Run() const {
    for (int64_t i = 0; i < rows.count; ++i) {
      const std::byte* const src = rows.src + i * rows.src_stride;
      std::byte* const dst = rows.dst + i * rows.dst_stride;
      for (int64_t at = 0; at < bytes; at += cell) {
        Way::Write(Memory{src - at}, cell, dst + at);
      }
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

// Copies kStreams runs at once, each a stride after the last.
HWY_INLINE void CopyAbreast(const std::byte* src, int64_t src_stride,
                            std::byte* dst, int64_t dst_stride, int64_t bytes) {
  constexpr int kLine = 64;
  const std::byte* from[kStreams];
  std::byte* to[kStreams];
  HWY_UNROLL(4)
  for (int k = 0; k < kStreams; ++k) {
    from[k] = src + k * src_stride;
    to[k] = dst + k * dst_stride;
    Memory{from[k]}.Put<kLine>(0, to[k]);
    const int64_t skip = -reinterpret_cast<uintptr_t>(to[k]) % kLine;
    from[k] += skip;
    to[k] += skip;
  }
  for (int64_t at = 0; at + 2 * kLine < bytes; at += kLine) {
    HWY_UNROLL(4)
    for (int k = 0; k < kStreams; ++k) Memory{from[k]}.Put<kLine>(at, to[k]);
  }
  HWY_UNROLL(4)
  for (int k = 0; k < kStreams; ++k) {
    Memory{src + k * src_stride}.Put<2 * kLine>(bytes - 2 * kLine,
                                                dst + k * dst_stride);
  }
}

HWY_NOINLINE void Copy(const Rows& all, int64_t bytes) {
  Rows rows = all;
  if (bytes >= kLongRun && rows.count * bytes >= kStreams * kShortestStream) {
    const int64_t share = rows.count / kStreams;
    for (int64_t i = 0; i < share; ++i) {
      CopyAbreast(rows.src + i * rows.src_stride, share * rows.src_stride,
                  rows.dst + i * rows.dst_stride, share * rows.dst_stride,
                  bytes);
    }
    rows = rows.From(kStreams * share, 0, 0);
  }
  if (bytes >= kStreams * kShortestStream) {
    // The parts overlap by up to kStreams - 1 bytes.
    const int64_t step = bytes / kStreams;
    for (int64_t i = 0; i < rows.count; ++i) {
      CopyAbreast(rows.src + i * rows.src_stride, step,
                  rows.dst + i * rows.dst_stride, step,
                  step + bytes % kStreams);
    }
    return;
  }
  ForSize(bytes, CopyLoop{rows, bytes});
}

void CopyIntoFrame(const Rows& rows, const Frame& frame) {
  ForSize<Frame::kShortestBody>(frame.body, FrameLoop{rows, frame});
}

// With the widest vectors of at most kBytes that a row fills.
template <typename Cell, int kBytes = kVector>
void ReverseCells(const Rows& shared, int64_t bytes) {
  if constexpr (kBytes > sizeof(Cell)) {
    if (bytes < kBytes) return ReverseCells<Cell, kBytes / 2>(shared, bytes);
  }
  const Rows rows = shared;  // No store can alias a copy.
  const hn::FixedTag<uint8_t, kBytes> d;
  const hn::Repartition<Cell, decltype(d)> cells;
  for (int64_t i = 0; i < rows.count; ++i) {
    const auto* const end = reinterpret_cast<const uint8_t*>(
        rows.src + i * rows.src_stride + sizeof(Cell));
    auto* const dst =
        reinterpret_cast<uint8_t*>(rows.dst + i * rows.dst_stride);
    for (int64_t next = 0; next < bytes; next += kBytes) {
      const int64_t at = std::min(next, bytes - kBytes);
      const auto forward = hn::BitCast(cells, hn::LoadU(d, end - at - kBytes));
      hn::StoreU(hn::BitCast(d, hn::Reverse(cells, forward)), d, dst + at);
    }
  }
}

void Reverse(const Rows& rows, int64_t cell, int64_t bytes) {
  switch (cell) {
    case 1:
      return ReverseCells<uint8_t>(rows, bytes);
    case 2:
      return ReverseCells<uint16_t>(rows, bytes);
    case 4:
      return ReverseCells<uint32_t>(rows, bytes);
    case 8:
      return ReverseCells<uint64_t>(rows, bytes);
    default:
      return ForSize<2>(cell, ReverseLoop{rows, cell, bytes});
  }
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

RowRoutines Routines() {
  return {Copy, Repeat, CopyIntoFrame, Reverse, Gather};
}

}  // namespace
}  // namespace tensord::copy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::copy {

HWY_EXPORT(Routines);

RowRoutines SelectRowRoutines() { return HWY_DYNAMIC_DISPATCH(Routines)(); }

}  // namespace tensord::copy
#endif
