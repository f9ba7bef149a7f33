// The vector loops of the normalisations. Each sees `count` consecutive floats
// as rows of `width`.

#ifndef TENSORD_KERNELS_NORM_LOOPS_H_
#define TENSORD_KERNELS_NORM_LOOPS_H_

#include <cstdint>

namespace tensord::norm {

struct Rows {
  const float* x;
  int64_t count;
  int64_t width;
};

// What is known of one row.
struct Statistics {
  double sum = 0;  // Of the deviations from the pivot.
  double squares = 0;

  // The standardised element is (x - pivot) * factor + offset.
  float pivot = 0;
  float factor = 0;
  float offset = 0;
};

// These three take whole rows, and a Statistics for each. The first adds the
// elements to `sum`; the second their deviations, and those to `squares`.
void SumRows(const Rows& rows, Statistics* statistics);
void SumRowDeviations(const Rows& rows, Statistics* statistics);

// `scale` and `bias` have `width` elements. The last, or both, may be null.
void NormalizeRows(const Rows& rows, const Statistics* statistics,
                   const float* scale, const float* bias, float* y);

// For these three the last row may be short, and each array but `y` has an
// element for each column. The first two add to `sums` and `squares`.
void SumColumns(const Rows& rows, float* sums);
void SumColumnDeviations(const Rows& rows, const float* pivots, float* sums,
                         float* squares);
void NormalizeColumns(const Rows& rows, const float* pivots,
                      const float* factors, const float* offsets, float* y);

}  // namespace tensord::norm

#endif  // TENSORD_KERNELS_NORM_LOOPS_H_
