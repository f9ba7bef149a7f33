#include "server/serving/shared_memory/registry.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord {

absl::Status RegionRegistry::Register(const std::string& name,
                                      const std::string& key, uint64_t offset,
                                      uint64_t size) {
  constexpr size_t kMaxNameBytes = 1024;
  if (name.empty() || name.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "name: has ", name.size(), " bytes, but takes 1 to ", kMaxNameBytes));
  }
  DropLapsedLeases();
  ABSL_ASSIGN_OR_RETURN(const auto region, Region::Map(key, offset, size));
  absl::MutexLock lock(mutex_);
  if (regions_.emplace(name, region).second) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat("name: a region ", Quote(name), " is registered already"));
}

void RegionRegistry::Unregister(std::string_view name) {
  Regions removed;  // Unmapped after the lock is released.
  absl::MutexLock lock(mutex_);
  if (name.empty()) {
    removed.swap(regions_);
  } else if (const auto found = regions_.find(name); found != regions_.end()) {
    removed.insert(regions_.extract(found));
  }
}

void RegionRegistry::DropLapsedLeases() {
  constexpr std::string_view kPrefix = "tensord.lease.";
  Regions removed;  // Unmapped after the lock is released.
  absl::MutexLock lock(mutex_);
  auto next = regions_.lower_bound(kPrefix);
  while (next != regions_.end() && next->first.starts_with(kPrefix)) {
    const auto lease = next++;
    if (!lease->second->IsLocked()) removed.insert(regions_.extract(lease));
  }
}

absl::StatusOr<RegionRegistry::Regions> RegionRegistry::List(
    std::string_view name) const {
  if (name.empty()) {
    absl::MutexLock lock(mutex_);
    return regions_;
  }
  ABSL_ASSIGN_OR_RETURN(auto region, Find(name));
  return Regions{{std::string(name), std::move(region)}};
}

absl::StatusOr<RegionSpan> RegionRegistry::Span(std::string_view name,
                                                int64_t offset,
                                                int64_t size) const {
  ABSL_ASSIGN_OR_RETURN(auto region, Find(name));
  const auto available = static_cast<int64_t>(region->size());
  if (offset < 0 || size < 0 || size > available - offset) {
    return absl::InvalidArgumentError(
        absl::StrCat(size, " bytes at offset ", offset, " are outside the ",
                     available, " of region ", Quote(name)));
  }
  return RegionSpan{std::move(region), static_cast<uint64_t>(offset),
                    static_cast<uint64_t>(size)};
}

absl::StatusOr<std::shared_ptr<const Region>> RegionRegistry::Find(
    std::string_view name) const {
  absl::MutexLock lock(mutex_);
  const auto found = regions_.find(name);
  if (found != regions_.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("no shared-memory region ", Quote(name), " is registered"));
}

}  // namespace tensord
