// The mean and the variance of some numbers, kept so that nothing cancels.

#ifndef TENSORD_KERNELS_NORM_MOMENTS_H_
#define TENSORD_KERNELS_NORM_MOMENTS_H_

#include <algorithm>
#include <cmath>

namespace tensord::norm {

struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;  // The sum of the squared deviations from the mean.

  // From the sums of the numbers' deviations from `pivot`, and of their
  // squares.
  static Moments Around(double pivot, double count, double sum,
                        double squares) {
    const double excess = sum / count;
    return {count, pivot + excess, std::max(squares - excess * sum, 0.0)};
  }

  // `more` is not empty.
  void Merge(const Moments& more) {
    const double gap = more.mean - mean;
    const double share = more.count / (count + more.count);
    squares += more.squares + gap * gap * count * share;
    mean += gap * share;
    count += more.count;
  }

  double InverseDeviation(double epsilon) const {
    return 1 / std::sqrt(squares / count + epsilon);
  }
};

}  // namespace tensord::norm

#endif  // TENSORD_KERNELS_NORM_MOMENTS_H_
