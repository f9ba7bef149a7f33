#include "server/graph/ir/constant.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status_macros.h"
#include "base/aligned_memory.h"
#include "base/std_mutex.h"

namespace tensord {

// A rebuild takes the lock of what was derived from this, which is newer. So
// locks are always taken from the older to the newer.
class Constant::Storage {
 public:
  using Elements = std::shared_ptr<const std::byte[]>;

  explicit Storage(Elements elements) : elements_(std::move(elements)) {}

  const std::byte* Pin() {
    if (const std::byte* pinned = pinned_) return pinned;
    const StdLock lock(mutex_);
    if (released_) elements_ = Rebuild();
    released_ = false;
    return pinned_ = elements_.get();
  }

  Elements Borrow() {
    const StdLock lock(mutex_);
    return released_ ? Rebuild() : elements_;
  }

  bool Release(std::function<Constant()> rebuild) {
    if (released_) return false;  // Without waiting for a rebuild.
    const StdLock lock(mutex_);
    if (pinned_ != nullptr || released_) return false;
    rebuild_ = std::move(rebuild);
    elements_ = nullptr;
    released_ = true;
    return true;
  }

  bool released() const { return released_; }

 private:
  Elements Rebuild() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return rebuild_().storage_->Borrow();
  }

  // Both change only under the lock.
  std::atomic<const std::byte*> pinned_ = nullptr;
  std::atomic<bool> released_ = false;

  StdMutex mutex_;
  Elements elements_ ABSL_GUARDED_BY(mutex_);
  std::function<Constant()> rebuild_ ABSL_GUARDED_BY(mutex_);
};

Constant::Constant(TensorType type, absl::FunctionRef<void(std::byte*)> fill)
    : type_(std::move(type)) {
  std::shared_ptr<std::byte[]> data = AllocateAligned(type_.bytes());
  fill(data.get());
  storage_ = std::make_shared<Storage>(std::move(data));
}

Constant::Constant(TensorType type, std::shared_ptr<const std::byte[]> data)
    : type_(std::move(type)),
      storage_(std::make_shared<Storage>(std::move(data))) {}

Constant Constant::Of(DimsView values) {
  return Constant({DType::kInt64, {std::ssize(values)}}, [&](std::byte* out) {
    std::ranges::copy(values, reinterpret_cast<int64_t*>(out));
  });
}

absl::StatusOr<Constant> Constant::Of(Scalar value, DType dtype) {
  absl::Status stored;
  Constant constant({dtype, {}}, [&](std::byte* out) {
    stored = StoreScalar(value, dtype, out);
  });
  ABSL_RETURN_IF_ERROR(stored);
  return constant;
}

const std::byte* Constant::data() const { return storage_->Pin(); }

Constant Constant::As(TensorType type) const {
  Constant constant = *this;
  constant.type_ = std::move(type);
  return constant;
}

Constant Constant::AsWeight() const {
  Constant constant = *this;
  constant.is_weight_ = true;
  return constant;
}

void Constant::Pin() const { storage_->Pin(); }

Constant Constant::Borrow() const {
  Constant borrowed(type_, storage_->Borrow());
  borrowed.is_weight_ = is_weight_;
  return borrowed;
}

bool Constant::Release(std::function<Constant()> rebuild) const {
  return storage_->Release(std::move(rebuild));
}

bool Constant::is_released() const { return storage_->released(); }

}  // namespace tensord
