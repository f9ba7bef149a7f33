// What a scale was before a model file rounded it to float32.

#ifndef TENSORD_KERNELS_RESIZE_FRACTION_H_
#define TENSORD_KERNELS_RESIZE_FRACTION_H_

namespace tensord::resize {

struct Fraction {
  double numerator;
  double denominator;

  double value() const { return numerator / denominator; }
};

// A ratio of small whole numbers that float32 cannot tell from `scale`: 1 / 10
// for 0.100000001, and 1 / 3 for 0.333333343. It is `scale` / 1 if there is
// none.
Fraction SimplestFraction(double scale);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_FRACTION_H_
