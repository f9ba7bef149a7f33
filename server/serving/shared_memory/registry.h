// The regions that clients have registered, by name.

#ifndef TENSORD_SERVER_SERVING_SHARED_MEMORY_REGISTRY_H_
#define TENSORD_SERVER_SERVING_SHARED_MEMORY_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/serving/shared_memory/region.h"

namespace tensord {

// Thread-safe. A region stays mapped until the last request that uses it ends.
class RegionRegistry {
 public:
  using Regions =
      std::map<std::string, std::shared_ptr<const Region>, std::less<>>;

  absl::Status Register(const std::string& name, const std::string& key,
                        uint64_t offset, uint64_t size);

  // For both, an empty name means every region.
  void Unregister(std::string_view name);
  absl::StatusOr<Regions> List(std::string_view name) const;

  // A region whose name starts with "tensord.lease." lasts only while its owner
  // holds a flock() on the object, so that even one who is killed leaves
  // nothing behind. This unregisters those whose lock has gone, as Register()
  // does.
  void DropLapsedLeases();

  absl::StatusOr<RegionSpan> Span(std::string_view name, int64_t offset,
                                  int64_t size) const;

 private:
  absl::StatusOr<std::shared_ptr<const Region>> Find(
      std::string_view name) const;

  mutable absl::Mutex mutex_;
  Regions regions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_SHARED_MEMORY_REGISTRY_H_
