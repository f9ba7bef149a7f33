// Packs a plan's temporaries into one block of memory.

#ifndef TENSORD_SERVER_GRAPH_PASSES_WORKSPACE_LAYOUT_H_
#define TENSORD_SERVER_GRAPH_PASSES_WORKSPACE_LAYOUT_H_

#include <cstdint>
#include <map>

namespace tensord {

// Hands out offsets, first fit, in the order that the plan will use them.
class WorkspaceLayout {
 public:
  static constexpr int64_t kAlignment = 64;

  int64_t Allocate(int64_t bytes);

  // `bytes` is what Allocate() was given.
  void Free(int64_t offset, int64_t bytes);

  // The size of a block that holds every allocation so far.
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> gaps_;  // From begin to end. No two touch.
  int64_t size_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_WORKSPACE_LAYOUT_H_
