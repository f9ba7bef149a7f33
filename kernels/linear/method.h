// The ways to compute a tile of sums.

#ifndef TENSORD_KERNELS_LINEAR_METHOD_H_
#define TENSORD_KERNELS_LINEAR_METHOD_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "kernels/conv/geometry.h"
#include "kernels/core/kernel.h"
#include "kernels/linear/tiling.h"
#include "kernels/matmul/sink.h"

namespace tensord::linear {

// Immutable and thread-safe. Sums are 4 bytes wide.
class Method {
 public:
  virtual ~Method() = default;

  const Tiling& tiling() const { return tiling_; }

  // As in Kernel, but the scratch memory is one thread's.
  virtual std::string_view name() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  virtual int64_t table_bytes() const { return 0; }

  // Whether Sum() takes any Sink. Otherwise it is dense, with no steps.
  virtual bool takes_any_sink() const = 0;

  // Unless `new_band`, `scratch` is as another tile of this band left it.
  virtual void Sum(const KernelArgs& args, const Tile& tile, bool new_band,
                   std::byte* scratch, const matmul::Sink& sink) const = 0;

 protected:
  explicit Method(const Tiling& tiling) : tiling_(tiling) {}

 private:
  Tiling tiling_;
};

using MethodPtr = std::unique_ptr<const Method>;

// See LinearSpec::Method. `dtype` is the activations', and `panel` is the width
// of the packed filter's.
MethodPtr MakePanelMethod(const conv::Geometry& geometry, DType dtype,
                          int64_t panel, Backend backend);
MethodPtr MakeDepthwiseMethod(const conv::Geometry& geometry);
MethodPtr MakeWinogradMethod(const conv::Geometry& geometry, int64_t panel);

// Whether that method can run a convolution, and whether it is then the
// fastest.
bool AllowsWinograd(const conv::Geometry& geometry);
bool RepaysWinograd(const conv::Geometry& geometry);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_METHOD_H_
