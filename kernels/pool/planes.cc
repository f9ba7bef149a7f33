// Wide maxima with steps of 1 over small planes, as detectors take them. Most
// windows there meet an edge, so a plane is copied into its padding, and then
// pooled as one long line that has no edges.

#include "kernels/pool/planes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/planes.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<int32_t>;
using V = hn::Vec<D>;

constexpr int64_t kLanes = hn::MaxLanes(D());

// Keys sort as the floats do, from minus infinity up, with every NaN on top.
constexpr int32_t kNans = 0x7fffff;

HWY_INLINE V FlipNegatives(V bits) {
  return hn::Xor(bits,
                 hn::And(hn::BroadcastSignBit(bits), hn::Set(D(), 0x7fffffff)));
}

// The largest of `count` vectors from `keys`, at most five. They are `step`
// apart, but that the last is at `last`.
template <int kCount>
HWY_INLINE V Largest(const int32_t* keys, int64_t step, int64_t last) {
  V largest = hn::LoadU(D(), keys + last);
  HWY_UNROLL(4)
  for (int i = 0; i < kCount - 1; ++i) {
    largest = hn::Max(largest, hn::LoadU(D(), keys + i * step));
  }
  return largest;
}

template <int kCount>
HWY_NOINLINE void Widen(int32_t* keys, int64_t size, int64_t step,
                        int64_t last) {
  HWY_UNROLL(2)
  for (int64_t i = 0; i < size - last; i += kLanes) {
    hn::Store(Largest<kCount>(keys + i, step, last), D(), keys + i);
  }
}

// Each key becomes the largest of `window` that are `pitch` apart.
void Slide(int32_t* keys, int64_t size, int64_t window, int64_t pitch) {
  constexpr decltype(&Widen<2>) kWiden[] = {Widen<2>, Widen<3>, Widen<4>,
                                            Widen<5>};
  for (int64_t done = 1; done < window;) {
    const int64_t next = std::min(window, (window <= 5 * done ? 5 : 4) * done);
    kWiden[CeilDiv(next, done) - 2](keys, size, done * pitch,
                                    (next - done) * pitch);
    done = next;
  }
}

// Calls `move` for each vector of a line that has at least one.
template <typename Move>
HWY_INLINE void CoverLine(int64_t length, Move move) {
  for (int64_t x = 0; x < length - kLanes; x += kLanes) move(x);
  move(length - kLanes);
}

void RunPlanes(const PlaneLayout& layout, const int32_t* in, int64_t planes,
               int32_t* keys, int32_t* out) {
  const D d;
  const auto [high, wide, pitch, size] = layout;
  for (; planes > 0; --planes) {
    for (int64_t i = 0; i < size + kLanes; i += kLanes) {
      hn::Store(hn::Set(d, std::numeric_limits<int32_t>::min()), d, keys + i);
    }
    for (int64_t y = 0; y < high.length; ++y, in += wide.length) {
      int32_t* line = keys + (high.pad_begin + y) * pitch + wide.pad_begin;
      CoverLine(wide.length, [&](int64_t x) HWY_ATTR {
        hn::StoreU(
            hn::Sub(FlipNegatives(hn::LoadU(d, in + x)), hn::Set(d, kNans)), d,
            line + x);
      });
    }
    Slide(keys, size, high.window, pitch);
    Slide(keys, (high.outputs + 1) * pitch, wide.window, 1);
    for (int64_t y = 0; y < high.outputs; ++y, out += wide.outputs) {
      CoverLine(wide.outputs, [&](int64_t x) HWY_ATTR {
        const V key = hn::LoadU(d, keys + y * pitch + x);
        hn::StoreU(FlipNegatives(hn::Add(key, hn::Set(d, kNans))), d, out + x);
      });
    }
  }
}

int64_t CountLanes() { return kLanes; }

}  // namespace
}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::pool {
namespace {

HWY_EXPORT(RunPlanes);
HWY_EXPORT(CountLanes);

class PlanesKernel final : public Kernel {
 public:
  PlanesKernel(const PlaneLayout& layout, int64_t planes, int threads)
      : Kernel("simd:pool:planes"),
        layout_(layout),
        planes_(planes),
        threads_(threads) {}

  int64_t scratch_bytes() const override { return threads_ * ThreadBytes(); }

  void Run(const KernelArgs& args) const override {
    const WindowAxis &high = layout_.high, &wide = layout_.wide;
    ParallelRanges(
        args.pool, planes_, GrainFor(16 * layout_.size),
        [&](int64_t begin, int64_t end, int thread) {
          HWY_DYNAMIC_DISPATCH(RunPlanes)(
              layout_,
              args.input<int32_t>() + begin * high.length * wide.length,
              end - begin,
              reinterpret_cast<int32_t*>(args.scratch + thread * ThreadBytes()),
              args.output<int32_t>() + begin * high.outputs * wide.outputs);
        });
  }

 private:
  int64_t ThreadBytes() const { return 4 * RoundUp(layout_.size + 32, 16); }

  PlaneLayout layout_;
  int64_t planes_;
  int threads_;
};

}  // namespace

KernelPtr MakePlanes(const Problem& problem, int threads) {
  // So that a padded plane stays in the first-level cache, or nearly.
  constexpr int64_t kMaxLength = 96;
  const auto suits = [](const WindowAxis& axis) {
    return !axis.adaptive && axis.stride == 1 && axis.dilation == 1 &&
           axis.window > 3 &&
           std::max({axis.length, axis.window}) <= kMaxLength;
  };
  if (problem.kind != PoolKind::kMax || problem.dtype != DType::kFloat32 ||
      problem.bounds || problem.inner != 1 || problem.axes.size() != 2 ||
      !std::ranges::all_of(problem.axes, suits)) {
    return nullptr;
  }
  const WindowAxis &high = problem.axes[0], &wide = problem.axes[1];
  if (std::min(wide.length, wide.outputs) < HWY_DYNAMIC_DISPATCH(CountLanes)())
    return nullptr;
  // One line's last padding is the next one's first.
  const int64_t after = std::max<int64_t>(
      wide.outputs + wide.window - 1 - wide.pad_begin - wide.length, 0);
  const int64_t pitch = wide.length + std::max(wide.pad_begin, after);
  const int64_t lines =
      std::max(high.outputs + high.window - 1, high.pad_begin + high.length) +
      1;
  return std::make_unique<PlanesKernel>(
      PlaneLayout{high, wide, pitch, lines * pitch}, problem.outer, threads);
}

}  // namespace tensord::pool
#endif
