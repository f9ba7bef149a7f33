#include "server/graph/passes/workspace_layout.h"

#include <algorithm>
#include <iterator>

#include "kernels/core/shape.h"

namespace tensord {

int64_t WorkspaceLayout::Allocate(int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = RoundUp(bytes, kAlignment);
  // A gap at the end always fits, since the block can grow.
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& candidate) {
    return candidate.second - candidate.first >= bytes ||
           candidate.second == size_;
  });
  int64_t offset = size_;
  if (gap != gaps_.end()) {
    offset = gap->first;
    if (offset + bytes < gap->second) gaps_[offset + bytes] = gap->second;
    gaps_.erase(gap);
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void WorkspaceLayout::Free(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  int64_t end = offset + RoundUp(bytes, kAlignment);
  if (const auto after = gaps_.extract(end)) end = after.mapped();
  const auto next = gaps_.lower_bound(offset);
  if (next != gaps_.begin() && std::prev(next)->second == offset) {
    offset = std::prev(next)->first;
  }
  gaps_[offset] = end;
}

}  // namespace tensord
