// A client's POSIX shared-memory object, mapped so that the client cannot crash
// the server through it.
//
// Touching a mapping past the end of a truncated object raises SIGBUS. The
// handler puts zero pages in the mapping's place and marks the region as lost,
// so the kernel that faulted runs on harmlessly and its request fails after.

#ifndef TENSORD_SERVER_SERVING_SHARED_MEMORY_REGION_H_
#define TENSORD_SERVER_SERVING_SHARED_MEMORY_REGION_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tensord {

// In the process, those unregistered but still in use included.
inline constexpr int kMaxRegions = 1024;

// Thread-safe.
class Region {
 public:
  // Maps `size` bytes from `offset` of the object that shm_open knows as `key`.
  static absl::StatusOr<std::shared_ptr<const Region>> Map(
      const std::string& key, uint64_t offset, uint64_t size);

  Region(const Region&) = delete;
  ~Region();

  const std::string& key() const { return key_; }
  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  std::byte* data() const { return data_; }

  // Whether all of it still lies in the client's object. Ask before use, and
  // again before trusting the result.
  bool IsIntact() const;

  // Whether any other process holds a flock() on the object.
  bool IsLocked() const;

  bool IsSameObject(const Region& other) const {
    return device_ == other.device_ && inode_ == other.inode_;
  }

  // How many are mapped in the process.
  static int64_t count();

  struct Guard;

 private:
  Region() = default;

  std::string key_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  Guard* guard_ = nullptr;
  std::byte* data_ = nullptr;
};

// One tensor's part of a region.
struct RegionSpan {
  std::shared_ptr<const Region> region;
  uint64_t offset = 0;
  uint64_t size = 0;

  std::byte* data() const { return region->data() + offset; }

  // Also through two regions on the same object.
  bool Overlaps(const RegionSpan& other) const;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_SHARED_MEMORY_REGION_H_
