// Copies any strided view into a dense buffer. Transposes, slices, broadcasts
// and the borders of a pad all run on it.

#ifndef TENSORD_KERNELS_COPY_STRIDED_COPY_H_
#define TENSORD_KERNELS_COPY_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/copy/blocks.h"
#include "kernels/copy/layout.h"
#include "kernels/core/thread_pool.h"

namespace tensord::copy {

// One way to do a copy.
struct StridedCopy {
  // "runs", "repeat", "tiles", "shuffle" or "cells".
  std::string_view method;
  Blocks blocks;
  Blocks::Body body;
  double cycles = 0;  // An estimate for all the bodies, memory aside.
  int64_t table_bytes = 0;

  // `src` points at the view's first element.
  void Run(const std::byte* src, std::byte* dst, ThreadPool& pool) const {
    blocks.ForEach(src, dst, pool, body);
  }
};

// The way that promises to be fastest on this machine.
StridedCopy PlanCopy(const Layout& layout);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_STRIDED_COPY_H_
