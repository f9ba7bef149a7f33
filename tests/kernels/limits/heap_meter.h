// Measures what a piece of code takes from operator new.

#ifndef TENSORD_TESTS_KERNELS_LIMITS_HEAP_METER_H_
#define TENSORD_TESTS_KERNELS_LIMITS_HEAP_METER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tensord::test {

// The most bytes that `body` held at once, on the calling thread.
int64_t PeakHeapBytes(absl::FunctionRef<void()> body);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_LIMITS_HEAP_METER_H_
