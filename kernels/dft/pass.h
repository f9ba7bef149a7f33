// The vector loop: one pass of Stockham's FFT.

#ifndef TENSORD_KERNELS_DFT_PASS_H_
#define TENSORD_KERNELS_DFT_PASS_H_

#include <complex>
#include <cstdint>

#include "absl/types/span.h"
#include "kernels/core/stop_check.h"

namespace tensord::dft {

struct PassLoop {
  int64_t lanes;  // The signals that it takes at once.

  // `in` holds `stride` interleaved sequences that are yet to be transformed,
  // and `out` gets `radix` times as many shorter ones. Each buffer has an
  // element for each root, of `lanes` real parts and then the imaginary ones,
  // and is aligned to 64.
  void (*run)(absl::Span<const std::complex<double>> roots, int64_t radix,
              int64_t stride, const double* in, double* out, StopCheck& stop);
};

PassLoop ChoosePassLoop();

}  // namespace tensord::dft

#endif  // TENSORD_KERNELS_DFT_PASS_H_
