// Lets plans share their kernels.

#ifndef TENSORD_SERVER_GRAPH_PLAN_KERNEL_CACHE_H_
#define TENSORD_SERVER_GRAPH_PLAN_KERNEL_CACHE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "base/std_mutex.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/operation.h"

namespace tensord {

// A network repeats its layers, and most of its stages are the same whatever
// the length of its input. The cache keeps no kernel alive: it finds those that
// some plan still holds. Thread-safe.
class KernelCache {
 public:
  // Makes the kernel, outside the lock, unless there is one. Every call has the
  // same `options`.
  std::shared_ptr<const Kernel> KernelFor(const Operation& operation,
                                          TensorTypes inputs,
                                          const KernelOptions& options);

 private:
  StdMutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const Kernel>> kernels_
      ABSL_GUARDED_BY(mutex_);
  size_t swept_size_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PLAN_KERNEL_CACHE_H_
