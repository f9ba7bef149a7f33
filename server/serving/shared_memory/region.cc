#include "server/serving/shared_memory/region.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord {

// What the signal handler knows of a mapping.
struct Region::Guard {
  std::atomic<bool> taken = false;
  std::atomic<bool> lost = false;
  std::atomic<size_t> length = 0;
  std::atomic<std::byte*> begin = nullptr;  // Set last and cleared first.
};

namespace {

std::array<Region::Guard, kMaxRegions> guards;

void OnBusError(int signal, siginfo_t* info, void* /*context*/) {
  const auto* const address = static_cast<std::byte*>(info->si_addr);
  for (Region::Guard& guard : guards) {
    std::byte* const begin = guard.begin;
    const size_t length = guard.length;
    if (begin == nullptr || address < begin || address >= begin + length ||
        guard.begin != begin) {
      continue;
    }
    guard.lost = true;
    if (mmap(begin, length, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
             0) != MAP_FAILED) {
      return;
    }
  }
  // It is a fault of our own.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

Region::Guard* TakeGuard() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action = {};
    action.sa_sigaction = OnBusError;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, nullptr);
  });
  for (Region::Guard& guard : guards) {
    if (!guard.taken.exchange(true)) return &guard;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Region>> Region::Map(
    const std::string& key, uint64_t offset, uint64_t size) {
  const auto invalid = [&](std::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("key: ", Quote(key), " ", why));
  };
  if (key.find('\0') != std::string::npos) return invalid("has a zero byte");
  std::shared_ptr<Region> region(new Region);
  region->descriptor_ = shm_open(key.c_str(), O_RDWR, 0);
  struct stat object;
  if (region->descriptor_ < 0 || fstat(region->descriptor_, &object) != 0) {
    return invalid(absl::StrCat("cannot be opened: ", std::strerror(errno)));
  }
  const uint64_t object_size = object.st_size;
  if (offset > object_size || size > object_size - offset) {
    return invalid(absl::StrCat("has ", object_size,
                                " bytes, too few for byte_size ", size,
                                " at offset ", offset));
  }
  region->guard_ = TakeGuard();
  if (region->guard_ == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("shared memory: ", kMaxRegions,
                     " regions are mapped, which is the limit"));
  }

  const uint64_t skipped = offset % sysconf(_SC_PAGESIZE);
  const size_t length = std::max<size_t>(skipped + size, 1);
  void* const begin =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED,
           region->descriptor_, static_cast<off_t>(offset - skipped));
  if (begin == MAP_FAILED) {
    return invalid(absl::StrCat("cannot be mapped: ", std::strerror(errno)));
  }
  region->guard_->lost = false;
  region->guard_->length = length;
  region->guard_->begin = static_cast<std::byte*>(begin);
  region->data_ = static_cast<std::byte*>(begin) + skipped;
  region->key_ = key;
  region->offset_ = offset;
  region->size_ = size;
  region->device_ = object.st_dev;
  region->inode_ = object.st_ino;
  return region;
}

Region::~Region() {
  if (data_ != nullptr) munmap(guard_->begin.exchange(nullptr), guard_->length);
  if (guard_ != nullptr) guard_->taken = false;
  if (descriptor_ >= 0) close(descriptor_);
}

bool Region::IsIntact() const {
  // A cut inside a page raises no signal.
  struct stat object;
  return !guard_->lost && fstat(descriptor_, &object) == 0 &&
         static_cast<uint64_t>(object.st_size) >= offset_ + size_;
}

bool Region::IsLocked() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return true;
  flock(descriptor_, LOCK_UN);
  return false;
}

int64_t Region::count() {
  return std::ranges::count_if(
      guards, [](const Guard& guard) { return guard.taken.load(); });
}

bool RegionSpan::Overlaps(const RegionSpan& other) const {
  const uint64_t begin = region->offset() + offset;
  const uint64_t other_begin = other.region->offset() + other.offset;
  return region->IsSameObject(*other.region) &&
         std::max(begin, other_begin) <
             std::min(begin + size, other_begin + other.size);
}

}  // namespace tensord
