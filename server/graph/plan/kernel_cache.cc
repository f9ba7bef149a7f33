#include "server/graph/plan/kernel_cache.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/graph/passes/tiled.h"

namespace tensord {

std::shared_ptr<const Kernel> KernelCache::KernelFor(
    const Operation& operation, TensorTypes inputs,
    const KernelOptions& options) {
  // Its text does not say all that it does.
  if (operation.As<TiledSpec>()) return operation.KernelFor(inputs, options);

  std::string key = absl::StrCat(operation.ToString(), ":", TypesText(inputs));
  {
    const StdLock lock(mutex_);
    if (const auto found = kernels_.find(key); found != kernels_.end()) {
      if (auto kernel = found->second.lock()) return kernel;
    }
  }
  std::shared_ptr<const Kernel> kernel = operation.KernelFor(inputs, options);
  const StdLock lock(mutex_);
  kernels_[std::move(key)] = kernel;
  if (kernels_.size() > 2 * swept_size_) {
    absl::erase_if(kernels_,
                   [](auto& entry) { return entry.second.expired(); });
    swept_size_ = kernels_.size();
  }
  return kernel;
}

}  // namespace tensord
