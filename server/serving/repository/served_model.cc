#include "server/serving/repository/served_model.h"

#include <utility>

#include "absl/log/log.h"
#include "base/quote.h"

namespace tensord {

void Warnings::Add(std::string_view model, std::string text) {
  constexpr size_t kMaxWarnings = 32;
  absl::MutexLock lock(mutex_);
  if (logged_.size() == kMaxWarnings || logged_.contains(text)) return;
  LOG(WARNING) << "model " << Quote(model) << ": " << text;
  logged_.insert(std::move(text));
}

}  // namespace tensord
