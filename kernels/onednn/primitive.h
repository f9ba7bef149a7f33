// The oneDNN primitives that kernels use. oneDNN's types and exceptions end
// here.

#ifndef TENSORD_KERNELS_ONEDNN_PRIMITIVE_H_
#define TENSORD_KERNELS_ONEDNN_PRIMITIVE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"
#include "kernels/core/thread_pool.h"

namespace tensord::onednn {

// Where a tensor's elements lie. Strides are in elements.
struct View {
  DType dtype;
  Dims shape;
  Dims strides;

  static View Dense(DType dtype, const Dims& shape) {
    return {dtype, shape, DenseStrides(shape)};
  }
};

enum class ReductionKind { kSum, kMean, kMax, kMin };
enum class PoolingKind { kMax, kAverage, kAverageWithPadding };

// One entry for each spatial axis.
struct Window {
  Dims lengths;
  Dims strides;
  Dims pads_begin;
  Dims pads_end;
};

// A primitive with one source, one destination and perhaps weights. Immutable;
// any number of threads may run it at once, each with its own scratch memory.
//
// The factories return nothing unless oneDNN generates code for the case: its
// reference and "simple" loops are slow, and some of them change bits.
// `threads` is KernelOptions::threads.
class Primitive {
 public:
  // Copies between two layouts of one shape.
  static std::optional<Primitive> Reorder(const View& source,
                                          const View& destination, int threads);

  // Reduces the axes that have length 1 in `destination`.
  static std::optional<Primitive> Reduction(ReductionKind kind,
                                            const View& source,
                                            const View& destination,
                                            int threads);

  // Shapes are in the order batch, channels, spatial; strides give the layout.
  static std::optional<Primitive> Pooling(PoolingKind kind, const View& source,
                                          const View& destination,
                                          const Window& window, int threads);

  // A product of matrices, which is never split over threads. With a
  // `panel` of 16, 32, 48 or 64 the weights are in panels of that width, as
  // kernels/matmul/pack.h describes, and their strides are ignored.
  static std::optional<Primitive> Matmul(const View& source,
                                         const View& weights, int64_t panel,
                                         const View& destination);

  // As Kernel::name(): "onednn:reorder:jit:uni".
  const std::string& name() const;

  int64_t scratch_bytes() const;

  // Inside a task of a pool, pass an InlinePool. Long runs are cut into tasks
  // even on one thread, so they stop when the pool does.
  void Run(const std::byte* source, std::byte* destination, std::byte* scratch,
           ThreadPool& pool, const std::byte* weights = nullptr) const;

 private:
  struct State;

  template <typename Describe>
  static std::optional<Primitive> Create(const char* kind, int threads,
                                         int64_t work, Describe describe);

  std::shared_ptr<const State> state_;
};

// Whether oneDNN generates AVX-512 code on this machine.
bool UsesAvx512();

// Whether it adds products of bytes straight into 32 bits.
bool UsesVnni();

}  // namespace tensord::onednn

#endif  // TENSORD_KERNELS_ONEDNN_PRIMITIVE_H_
