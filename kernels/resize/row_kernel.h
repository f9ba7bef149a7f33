// What the vector kernels share: they make the output a block of rows at a
// time, so that whatever lies between their loops stays in the cache.

#ifndef TENSORD_KERNELS_RESIZE_ROW_KERNEL_H_
#define TENSORD_KERNELS_RESIZE_ROW_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/core/kernel.h"
#include "kernels/resize/layout.h"
#include "kernels/resize/loops.h"
#include "kernels/resize/windows.h"

namespace tensord::resize {

class RowKernel : public Kernel {
 public:
  int64_t scratch_bytes() const final { return threads_ * thread_bytes_; }
  int64_t table_bytes() const final { return rows_.bytes() + columns_.bytes(); }
  void Run(const KernelArgs& args) const final;

  struct Needs {
    DType from;
    DType to;
    int threads;
    int64_t skipped_bytes;  // At the start of each row of the input.

    // Of scratch memory: for each row of a block, and once.
    int64_t row_bytes;
    int64_t extra_bytes;
  };

 protected:
  RowKernel(std::string name, const Layout& layout, Windows columns,
            const Needs& needs);

  // Has no windows if the layout has no columns.
  const Windows& columns() const { return columns_; }

  // In elements.
  int64_t out_row() const { return out_row_; }

 private:
  virtual void RunBlock(const RowRange& rows, std::byte* scratch,
                        std::byte* out) const = 0;

  RowFilter rows_;
  Windows columns_;
  int64_t count_;  // Of rows in the output.
  int64_t out_row_;
  int64_t in_row_bytes_;
  int64_t out_row_bytes_;
  int64_t skipped_bytes_;
  int64_t block_;
  int64_t grain_;
  int64_t threads_;
  int64_t thread_bytes_;
};

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_ROW_KERNEL_H_
