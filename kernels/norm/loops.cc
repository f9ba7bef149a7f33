#include "kernels/norm/loops.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/norm/loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::norm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// One place in several arrays: a whole vector, or a single element.
template <class D>
struct Place {
  int64_t at;

  HWY_INLINE auto Load(const float* p) const { return hn::LoadU(D(), p + at); }
  HWY_INLINE auto Set(float value) const { return hn::Set(D(), value); }
  HWY_INLINE void Store(hn::Vec<D> v, float* p) const {
    hn::StoreU(v, D(), p + at);
  }
};

template <typename Body>
HWY_INLINE void ForEachPlace(int64_t width, Body body) {
  int64_t at = 0;
#pragma GCC unroll 2
  for (; at + kLanes <= width; at += kLanes) body(Place<Floats>{at});
  for (; at < width; ++at) body(Place<hn::CappedTag<float, 1>>{at});
}

// Calls `body(start, width)` for each row.
template <typename Body>
HWY_INLINE void ForEachRow(Rows rows, Body body) {
  for (int64_t start = 0; start < rows.count; start += rows.width) {
    body(start, std::min(rows.width, rows.count - start));
  }
}

// Calls `add(vector, chain)` for a row, whose last vector is filled up with
// `neutral`. Four chains of additions hide each other's latency.
template <typename Add>
HWY_INLINE void Accumulate(const float* x, int64_t width, Vector neutral,
                           Add add) {
  int64_t at = 0;
  for (; at + 4 * kLanes <= width; at += 4 * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) add(hn::LoadU(kFloats, x + at + i * kLanes), i);
  }
  for (; at + kLanes <= width; at += kLanes) add(hn::LoadU(kFloats, x + at), 0);
  if (at < width) add(hn::LoadNOr(neutral, kFloats, x + at, width - at), 1);
}

HWY_INLINE float Total(const Vector (&chains)[4]) {
  return hn::ReduceSum(kFloats, hn::Add(hn::Add(chains[0], chains[1]),
                                        hn::Add(chains[2], chains[3])));
}

void SumRowsLoop(Rows rows, Statistics* row) {
  const Vector zero = hn::Zero(kFloats);
  for (int64_t start = 0; start < rows.count; start += rows.width, ++row) {
    Vector sums[4] = {zero, zero, zero, zero};
    Accumulate(rows.x + start, rows.width, zero, [&](Vector x, int i) HWY_ATTR {
      sums[i] = hn::Add(sums[i], x);
    });
    row->sum += Total(sums);
  }
}

void SumRowDeviationsLoop(Rows rows, Statistics* row) {
  const Vector zero = hn::Zero(kFloats);
  for (int64_t start = 0; start < rows.count; start += rows.width, ++row) {
    const Vector pivot = hn::Set(kFloats, row->pivot);
    Vector sums[4] = {zero, zero, zero, zero};
    Vector squares[4] = {zero, zero, zero, zero};
    Accumulate(rows.x + start, rows.width, pivot,
               [&](Vector x, int i) HWY_ATTR {
                 const Vector deviation = hn::Sub(x, pivot);
                 sums[i] = hn::Add(sums[i], deviation);
                 squares[i] = hn::MulAdd(deviation, deviation, squares[i]);
               });
    row->sum += Total(sums);
    row->squares += Total(squares);
  }
}

void NormalizeRowsLoop(Rows rows, const Statistics* statistics,
                       const float* scale, const float* bias, float* y) {
  for (int64_t start = 0; start < rows.count; start += rows.width) {
    const Statistics row = *statistics++;
    ForEachPlace(rows.width, [&](auto at) HWY_ATTR {
      auto v = hn::MulAdd(hn::Sub(at.Load(rows.x + start), at.Set(row.pivot)),
                          at.Set(row.factor), at.Set(row.offset));
      if (bias != nullptr) {
        v = hn::MulAdd(v, at.Load(scale), at.Load(bias));
      } else if (scale != nullptr) {
        v = hn::Mul(v, at.Load(scale));
      }
      at.Store(v, y + start);
    });
  }
}

void SumColumnsLoop(Rows rows, float* sums) {
  ForEachRow(rows, [=](int64_t start, int64_t width) HWY_ATTR {
    ForEachPlace(width, [=](auto at) HWY_ATTR {
      at.Store(hn::Add(at.Load(sums), at.Load(rows.x + start)), sums);
    });
  });
}

void SumColumnDeviationsLoop(Rows rows, const float* pivots, float* sums,
                             float* squares) {
  ForEachRow(rows, [=](int64_t start, int64_t width) HWY_ATTR {
    ForEachPlace(width, [=](auto at) HWY_ATTR {
      const auto deviation = hn::Sub(at.Load(rows.x + start), at.Load(pivots));
      at.Store(hn::Add(at.Load(sums), deviation), sums);
      at.Store(hn::MulAdd(deviation, deviation, at.Load(squares)), squares);
    });
  });
}

void NormalizeColumnsLoop(Rows rows, const float* pivots, const float* factors,
                          const float* offsets, float* y) {
  ForEachRow(rows, [=](int64_t start, int64_t width) HWY_ATTR {
    ForEachPlace(width, [=](auto at) HWY_ATTR {
      const auto deviation = hn::Sub(at.Load(rows.x + start), at.Load(pivots));
      at.Store(hn::MulAdd(deviation, at.Load(factors), at.Load(offsets)),
               y + start);
    });
  });
}

}  // namespace
}  // namespace tensord::norm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::norm {

HWY_EXPORT(SumRowsLoop);
HWY_EXPORT(SumRowDeviationsLoop);
HWY_EXPORT(NormalizeRowsLoop);
HWY_EXPORT(SumColumnsLoop);
HWY_EXPORT(SumColumnDeviationsLoop);
HWY_EXPORT(NormalizeColumnsLoop);

void SumRows(const Rows& rows, Statistics* statistics) {
  HWY_DYNAMIC_DISPATCH(SumRowsLoop)(rows, statistics);
}

void SumRowDeviations(const Rows& rows, Statistics* statistics) {
  HWY_DYNAMIC_DISPATCH(SumRowDeviationsLoop)(rows, statistics);
}

void NormalizeRows(const Rows& rows, const Statistics* statistics,
                   const float* scale, const float* bias, float* y) {
  HWY_DYNAMIC_DISPATCH(NormalizeRowsLoop)(rows, statistics, scale, bias, y);
}

void SumColumns(const Rows& rows, float* sums) {
  HWY_DYNAMIC_DISPATCH(SumColumnsLoop)(rows, sums);
}

void SumColumnDeviations(const Rows& rows, const float* pivots, float* sums,
                         float* squares) {
  HWY_DYNAMIC_DISPATCH(SumColumnDeviationsLoop)(rows, pivots, sums, squares);
}

void NormalizeColumns(const Rows& rows, const float* pivots,
                      const float* factors, const float* offsets, float* y) {
  HWY_DYNAMIC_DISPATCH(NormalizeColumnsLoop)(rows, pivots, factors, offsets, y);
}

}  // namespace tensord::norm
#endif
