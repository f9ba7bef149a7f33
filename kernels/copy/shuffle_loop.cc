#include "kernels/copy/shuffle_loop.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/shuffle_loop.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<uint8_t>;
using V = hn::Vec<D>;

// One instruction picks from a whole vector on the 64-byte target, and from a
// 16-byte block on the others.
constexpr int kWindowBytes = HWY_MAX_BYTES == 64 ? 64 : 16;

HWY_INLINE V Merge(V result, const std::byte* window, V places) {
  const D d;
  const auto* bytes = reinterpret_cast<const uint8_t*>(window);
#if HWY_MAX_BYTES == 64
  const hn::RebindToSigned<D> di;
  const auto wanted = hn::Not(hn::IsNegative(hn::BitCast(di, places)));
  const V valid = hn::And(places, hn::Set(d, kWindowBytes - 1));
  return hn::IfThenElse(
      hn::RebindMask(d, wanted),
      hn::TableLookupLanes(hn::LoadU(d, bytes), hn::IndicesFromVec(d, valid)),
      result);
#else
  return hn::Or(result,
                hn::TableLookupBytesOr0(hn::LoadDup128(d, bytes), places));
#endif
}

constexpr int kFetchDistance = 1024;

HWY_INLINE void Fetch(const std::byte*& from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 64)
    __builtin_prefetch(from + at, 0, 2);
  from += bytes;
}

// Writes kGroups groups from item `first` on. They share the cost of following
// the program.
template <int kGroups>
HWY_INLINE void RunGroups(const ShuffleProgram& program, const Cursor* sources,
                          std::byte* dst, int64_t first) {
  const D d;
  const int64_t group = program.group;
  const int64_t dst_step = group * program.dst_step;
  dst += first * program.dst_step;
  const ShuffleProgram::Window* window = program.windows.data();
  const ShuffleProgram::Table* table = program.tables.data();
  // The groups are streams too close together for the hardware to follow, so
  // each vector fetches its share of what comes after them, in order.
  const int64_t share = kGroups > 1 ? program.fetch_bytes * kGroups : 0;
  const std::byte* src_ahead = sources[0].src +
                               (first + kGroups * group) * sources[0].step +
                               kFetchDistance;
  const std::byte* dst_ahead = dst + kGroups * dst_step + kFetchDistance;
  for (const ShuffleProgram::Vector vector : program.vectors) {
    if (share > 0) {
      Fetch(src_ahead, share);
      Fetch(dst_ahead, kGroups * HWY_MAX_BYTES);
    }
    V results[kGroups];
    HWY_UNROLL(8)
    for (V& result : results) result = hn::Load(d, table->bytes);
    ++table;
    for (const auto* end = window + vector.windows; window != end; ++window) {
      const auto [base, step] = sources[window->source];
      const std::byte* src = base + (first * step + window->offset);
      const V places = hn::Load(d, table++->bytes);
      HWY_UNROLL(8)
      for (int i = 0; i < kGroups; ++i) {
        results[i] = Merge(results[i], src + i * (group * step), places);
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < kGroups; ++i) {
      hn::StoreU(
          results[i], d,
          reinterpret_cast<uint8_t*>(dst + vector.offset + i * dst_step));
    }
  }
}

// For a program of one vector, which stays in registers.
template <int kWindows>
void RunOneVector(const ShuffleProgram& program, const Cursor* sources,
                  std::byte* dst, int64_t count) {
  const D d;
  const V constant = hn::Load(d, program.tables[0].bytes);
  V places[kWindows];
  Cursor windows[kWindows];
  HWY_UNROLL(4)
  for (int w = 0; w < kWindows; ++w) {
    places[w] = hn::Load(d, program.tables[w + 1].bytes);
    windows[w] = sources[program.windows[w].source];
    windows[w].src += program.windows[w].offset;
  }
  dst += program.vectors[0].offset;
  const int64_t group = program.group;
  const int64_t dst_step = program.dst_step;
  const auto write = [&](int64_t item) HWY_ATTR {
    V result = constant;
    HWY_UNROLL(4)
    for (int w = 0; w < kWindows; ++w) {
      result =
          Merge(result, windows[w].src + item * windows[w].step, places[w]);
    }
    hn::StoreU(result, d, reinterpret_cast<uint8_t*>(dst + item * dst_step));
  };
  HWY_UNROLL(2)
  for (int64_t item = 0; item < count - group; item += group) write(item);
  write(count - group);
}

void Run(const ShuffleProgram& program, const Cursor* sources, std::byte* dst,
         int64_t count) {
  if (program.vectors.size() == 1) {
    switch (program.windows.size()) {
      case 1:
        return RunOneVector<1>(program, sources, dst, count);
      case 2:
        return RunOneVector<2>(program, sources, dst, count);
      case 3:
        return RunOneVector<3>(program, sources, dst, count);
      default:
        break;
    }
  }
  constexpr int kBatch = HWY_MAX_BYTES == 64 ? 4 : 8;
  const int64_t group = program.group;
  int64_t first = 0;
  for (; first + kBatch * group <= count; first += kBatch * group) {
    RunGroups<kBatch>(program, sources, dst, first);
  }
  for (; first + 2 * group <= count; first += 2 * group) {
    RunGroups<2>(program, sources, dst, first);
  }
  for (; first < count; first += group) {
    RunGroups<1>(program, sources, dst, std::min(first, count - group));
  }
}

ShuffleLoop Loop() { return {HWY_MAX_BYTES, kWindowBytes, Run}; }

}  // namespace
}  // namespace tensord::copy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::copy {

HWY_EXPORT(Loop);

ShuffleLoop SelectShuffleLoop() { return HWY_DYNAMIC_DISPATCH(Loop)(); }

}  // namespace tensord::copy
#endif
