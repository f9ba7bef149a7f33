#include "base/model_memory.h"

#include "absl/strings/str_cat.h"

namespace tensord {

int64_t ModelMemory::total() const {
  const StdLock lock(mutex_);
  return total_;
}

absl::Status MemoryAccount::Charge(int64_t bytes) {
  const StdLock lock(memory_.mutex_);
  const int64_t missing = bytes - (memory_.capacity_ - memory_.total_);
  if (bytes > 0 && missing > 0) {
    refusal_ = absl::ResourceExhaustedError(absl::StrCat(
        "memory: the model needs at least ", bytes_ + bytes, " bytes, ",
        missing, " more than are free: the memory limit leaves ",
        memory_.capacity_, " for models, and the others take ",
        memory_.total_ - bytes_, " (--memory-limit)"));
    return refusal_;
  }
  Add(bytes);
  return absl::OkStatus();
}

void MemoryAccount::Adjust(int64_t bytes) {
  const StdLock lock(memory_.mutex_);
  Add(bytes);
}

int64_t MemoryAccount::bytes() const {
  const StdLock lock(memory_.mutex_);
  return bytes_;
}

absl::Status MemoryAccount::refusal() const {
  const StdLock lock(memory_.mutex_);
  return refusal_;
}

void MemoryAccount::Add(int64_t bytes) {
  bytes_ += bytes;
  memory_.total_ += bytes;
  if (memory_.on_change_) memory_.on_change_(memory_.total_);
}

}  // namespace tensord
