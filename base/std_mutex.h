// The standard mutex and its lock, with the annotations that libstdc++ lacks,
// so that Clang can check the members that one guards. Unlike absl::Mutex, it
// works with the standard condition variables, and ThreadSanitizer understands
// it though the libraries are not instrumented.

#ifndef TENSORD_BASE_STD_MUTEX_H_
#define TENSORD_BASE_STD_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace tensord {

class ABSL_LOCKABLE StdMutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  friend class StdLock;

  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE StdLock : public std::unique_lock<std::mutex> {
 public:
  explicit StdLock(StdMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : unique_lock(mutex.mutex_) {}
  ~StdLock() ABSL_UNLOCK_FUNCTION() = default;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { unique_lock::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { unique_lock::unlock(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
};

}  // namespace tensord

#endif  // TENSORD_BASE_STD_MUTEX_H_
