#include "kernels/overlap_add/runs.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/overlap_add/runs.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::overlap_add::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void AddRunsTo(const Runs& runs, absl::Span<float> tile) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  const auto [first, in_step, start, step, length, count] = runs;
  for (int64_t run = 0; run < count; ++run) {
    const int64_t at = start + run * step;
    const int64_t skipped = std::max<int64_t>(-at, 0);
    const float* in = first + run * in_step + skipped;
    float* out = tile.data() + (at + skipped);
    const int64_t n =
        std::min<int64_t>(length, std::ssize(tile) - at) - skipped;
    int64_t i = 0;
    for (; i + lanes <= n; i += lanes) {
      hn::StoreU(hn::Add(hn::LoadU(d, out + i), hn::LoadU(d, in + i)), d,
                 out + i);
    }
    for (; i < n; ++i) out[i] += in[i];
  }
}

}  // namespace
}  // namespace tensord::overlap_add::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::overlap_add {

HWY_EXPORT(AddRunsTo);

void AddRuns(const Runs& runs, absl::Span<float> tile) {
  HWY_DYNAMIC_DISPATCH(AddRunsTo)(runs, tile);
}

}  // namespace tensord::overlap_add
#endif  // HWY_ONCE
