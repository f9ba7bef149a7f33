// One product of matrices, on one thread.

#ifndef TENSORD_KERNELS_MATMUL_GEMM_H_
#define TENSORD_KERNELS_MATMUL_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "kernels/core/kernel.h"
#include "kernels/matmul/sink.h"
#include "kernels/onednn/primitive.h"

namespace tensord::matmul {

// C = A B. The depth and the strides count cells of 4 bytes.
struct GemmShape {
  // Of A: FLOAT32 or INT32, as B and C are then. Or UINT8, where a cell is four
  // steps in depth, B is packed INT8, and C is INT32.
  DType dtype = DType::kFloat32;

  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t a_stride;

  // From a row of B to the next. If B is `packed`, its panels have this width.
  int64_t b_stride;
  bool packed;

  // From one panel to the next.
  int64_t panel_size() const;
};

// A product of up to so many rows runs on our own loop, unless oneDNN is asked
// for. Its time goes to fetching B, which that loop does while it multiplies.
inline constexpr int64_t kFewRows = 64;

// Whether oneDNN multiplies the tiles of a product of so many rows in all.
bool PrefersOnednn(DType dtype, int64_t rows, int64_t depth, Backend backend);

// Immutable and thread-safe.
class Gemm {
 public:
  // Runs our own loop unless `onednn` is set and generates code for the shape.
  Gemm(const GemmShape& shape, bool onednn);

  // As Kernel::name().
  std::string_view name() const;

  int64_t scratch_bytes() const;

  // The size of its generated code.
  int64_t code_bytes() const;

  // If it has generated code, `sink` must be dense and have no steps. See
  // Multiply() for `next`.
  void Run(const void* a, const void* b, const Sink& sink, std::byte* scratch,
           absl::Span<const char> next = {}) const;

 private:
  GemmShape shape_;
  std::optional<onednn::Primitive> primitive_;
};

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_GEMM_H_
