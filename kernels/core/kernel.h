// The contract between an operation and whoever runs it.
//
// An operation is a plain struct, its spec, with a `kName` and three functions
// beside it:
//
//   absl::StatusOr<InferredTypes> InferTypes(const Spec&, TensorTypes inputs);
//   KernelPtr MakeKernel(const Spec&, TensorTypes inputs,
//                        const KernelOptions&);
//   Attributes AttributesOf(const Spec&);
//
// InferTypes() does all the checking. Its inputs have passed Validate(), but
// the spec may hold anything, and no limit has been applied to the result yet:
// it must neither overflow nor spend time or memory in proportion to a length.
// Its errors start with the name of a field: "axes: 4 is out of range for
// rank 3".
//
// MakeKernel() cannot fail. It is called once InferTypes() has succeeded and
// the results are within the limits, and only if one of them has elements.
//
// AttributesOf() lists every field: two specs that print alike share a kernel.
//
// kernels/core/rules.h has the rules that an operation may add for the planner.

#ifndef TENSORD_KERNELS_CORE_KERNEL_H_
#define TENSORD_KERNELS_CORE_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/core/attributes.h"
#include "kernels/core/tensor_type.h"
#include "kernels/core/thread_pool.h"

namespace tensord {

struct InferredTypes {
  absl::InlinedVector<TensorType, 1> outputs;

  // Units of work, if more than the larger of the input and output in elements.
  int64_t work = 0;

  // At least the table_bytes() of any kernel for it. The planner reserves this
  // before it calls MakeKernel(), whose time grows no faster.
  int64_t table_bytes = 0;

  // Of products and convolutions. They are not in `work`, since a processor
  // does many of them in the time of one unit.
  int64_t multiply_adds = 0;

  // Whether it reads only as much of its first input as it writes, as a lookup
  // in a table does.
  bool looks_up = false;
};

// Which implementation to prefer, wherever it gives exact results.
enum class Backend { kAuto, kOnednn, kSimd, kReference };

struct KernelOptions {
  Backend backend = Backend::kAuto;

  // At least the size() of any pool that the kernel will run on. It sizes
  // scratch memory, and must not change a bit of the result.
  int threads = 1;
};

// One of `count` nearly equal parts.
inline absl::Span<const char> Portion(absl::Span<const char> bytes,
                                      int64_t index, int64_t count) {
  const size_t begin = bytes.size() * index / count;
  return bytes.subspan(begin, bytes.size() * (index + 1) / count - begin);
}

// Buffers do not overlap. Inputs and outputs are aligned to their element's
// width and no more, and not a byte beyond them may be touched, even to read.
struct KernelArgs {
  absl::Span<const std::byte* const> inputs;
  absl::Span<std::byte* const> outputs;
  std::byte* scratch;  // scratch_bytes() of anything, aligned to 64.
  ThreadPool& pool;

  // If not empty, the kernel's weights are in the cache, and it does well to
  // fetch these bytes there as it computes.
  absl::Span<const char> upcoming = {};

  template <typename T = std::byte>
  const T* input(int index = 0) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }
  template <typename T = std::byte>
  T* output(int index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
};

// One operation, planned for inputs of fixed types. Immutable, so any number of
// threads may run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // "onednn:", "simd:" or "reference:", then the method:
  // "simd:transpose:tiles". It comes from a fixed set, since it labels a
  // metric.
  const std::string& name() const { return name_; }

  virtual int64_t scratch_bytes() const { return 0; }

  // The size of any tables that grow with the shape, for the plan cache.
  virtual int64_t table_bytes() const { return 0; }

  // Refuses elements that Run() cannot take, such as an index out of range.
  virtual absl::Status Check(const KernelArgs&) const {
    return absl::OkStatus();
  }

  // Writes every element of the outputs. Neither allocates nor fails. Once the
  // pool's stop_requested(), it returns soon and may leave anything in them.
  virtual void Run(const KernelArgs& args) const = 0;

 protected:
  explicit Kernel(std::string name) : name_(std::move(name)) {}

 private:
  std::string name_;
};

using KernelPtr = std::unique_ptr<const Kernel>;

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_KERNEL_H_
