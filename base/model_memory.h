// Counts the memory that models take.

#ifndef TENSORD_BASE_MODEL_MEMORY_H_
#define TENSORD_BASE_MODEL_MEMORY_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "base/std_mutex.h"

namespace tensord {

// The room that all models share. Thread-safe. Must outlive its accounts.
class ModelMemory {
 public:
  // `on_change` is given each new total, by one thread at a time.
  explicit ModelMemory(int64_t capacity,
                       std::function<void(int64_t)> on_change = nullptr)
      : capacity_(capacity), on_change_(std::move(on_change)) {}

  int64_t capacity() const { return capacity_; }
  int64_t total() const;

 private:
  friend class MemoryAccount;

  const int64_t capacity_;
  const std::function<void(int64_t)> on_change_;
  mutable StdMutex mutex_;
  int64_t total_ ABSL_GUARDED_BY(mutex_) = 0;
};

// What one version of a model takes, from before its file is read until it is
// gone. Thread-safe.
class MemoryAccount {
 public:
  explicit MemoryAccount(ModelMemory& memory) : memory_(memory) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount() { Adjust(-bytes()); }

  // For memory that is about to be allocated. Fails with RESOURCE_EXHAUSTED,
  // and says how much is missing, if there is no room.
  absl::Status Charge(int64_t bytes);

  // For memory that has been freed, or allocated without asking.
  void Adjust(int64_t bytes);

  int64_t bytes() const;

  // The last failure of Charge(), if any.
  absl::Status refusal() const;

 private:
  void Add(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(memory_.mutex_);

  ModelMemory& memory_;
  int64_t bytes_ ABSL_GUARDED_BY(memory_.mutex_) = 0;
  absl::Status refusal_ ABSL_GUARDED_BY(memory_.mutex_);
};

// Null without `memory`.
inline std::unique_ptr<MemoryAccount> OpenAccount(ModelMemory* memory) {
  return memory == nullptr ? nullptr : std::make_unique<MemoryAccount>(*memory);
}

// Both do nothing without an account.
inline absl::Status Charge(MemoryAccount* account, int64_t bytes) {
  return account == nullptr ? absl::OkStatus() : account->Charge(bytes);
}
inline void Adjust(MemoryAccount* account, int64_t bytes) {
  if (account != nullptr) account->Adjust(bytes);
}

}  // namespace tensord

#endif  // TENSORD_BASE_MODEL_MEMORY_H_
