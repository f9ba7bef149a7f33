// Runs a chain.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/linear/chain.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/chain_loop.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<D>;
using V = hn::Vec<D>;

constexpr int kRows = Chain::kBlockRows;
constexpr int64_t kLanes = hn::MaxLanes(D());

HWY_INLINE hn::Vec<Ints> AsInts(V v) { return hn::BitCast(Ints(), v); }
HWY_INLINE V Held(hn::Vec<Ints> v) { return hn::BitCast(D(), v); }

// The accumulator, at one place in the tile. A block of fewer rows repeats its
// last; one that is kWhole has all its rows and columns.
template <bool kWhole>
class Block {
 public:
  HWY_INLINE Block(const ChainArgs& args, int64_t row, int64_t column)
      : args_(args),
        row_(row),
        last_(kWhole ? kRows : args.rows - 1 - row),
        column_(column),
        count_(kWhole ? kLanes : std::min(args.columns - column, kLanes)) {
    Each([](int, V& v) HWY_ATTR { v = hn::Zero(D()); });
  }

  HWY_INLINE void Apply(const Link& link) {
    using enum LinkOp;
#define TENSORD_COMBINE(formula) \
  Combine(link, []([[maybe_unused]] V a, V b) HWY_ATTR { return formula; })
#define TENSORD_MAP(formula) Each([](int, V& a) HWY_ATTR { a = formula; })
    switch (link.op) {
      case kLoad:
        return Load<int32_t>(link);
      case kLoadUint8:
        return Load<uint8_t>(link);
      case kLoadInt8:
        return Load<int8_t>(link);
      case kLoadRows:
        return LoadRows(link);
      case kRestore:
        return TENSORD_COMBINE(b);
      case kAdd:
        return TENSORD_COMBINE(hn::Add(a, b));
      case kSub:
        return TENSORD_COMBINE(hn::Sub(a, b));
      case kMul:
        return TENSORD_COMBINE(hn::Mul(a, b));
      case kDiv:
        return TENSORD_COMBINE(hn::Div(a, b));
      case kMin:
        return TENSORD_COMBINE(math::MinOrNan(a, b));
      case kMax:
        return TENSORD_COMBINE(math::MaxOrNan(a, b));
      case kPRelu:
        return TENSORD_COMBINE(
            hn::IfThenElse(hn::Lt(a, hn::Zero(D())), hn::Mul(a, b), a));
      case kAddIntegers:
        return TENSORD_COMBINE(Held(hn::Add(AsInts(a), AsInts(b))));
      case kSubIntegers:
        return TENSORD_COMBINE(Held(hn::Sub(AsInts(a), AsInts(b))));
      case kMulIntegers:
        return TENSORD_COMBINE(Held(hn::Mul(AsInts(a), AsInts(b))));
      case kRound:
        return TENSORD_MAP(hn::CopySign(hn::Round(a), a));
      case kToFloat:
        return TENSORD_MAP(hn::ConvertTo(D(), AsInts(a)));
      case kSaturateToUint8:
        return TENSORD_MAP(Saturate<uint8_t>(a));
      case kSaturateToInt8:
        return TENSORD_MAP(Saturate<int8_t>(a));
      case kWrapToUint8:
        return TENSORD_MAP(Held(hn::And(AsInts(a), hn::Set(Ints(), 255))));
      case kWrapToInt8:
        return TENSORD_MAP(
            Held(hn::ShiftRight<24>(hn::ShiftLeft<24>(AsInts(a)))));
      case kQuantizeToUint8:
        return Quantize<uint8_t>(Scalar(link.index), Scalar(link.second));
      case kQuantizeToInt8:
        return Quantize<int8_t>(Scalar(link.index), Scalar(link.second));
      case kDequantize:
        return Dequantize(Scalar(link.index), Scalar(link.second));
      case kSave:
        return Save(Slot(link.index));
      case kCall:
        return Call(link);
    }
#undef TENSORD_COMBINE
#undef TENSORD_MAP
    __builtin_unreachable();
  }

  template <typename T>
  HWY_INLINE void Store() {
    const hn::Rebind<T, D> d;
    const int64_t stride = args_.result_stride;
    std::byte* out = args_.result + row_ * stride + column_ * sizeof(T);
    Each([&](int row, V& v) HWY_ATTR {
      const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), v);
      hn::Vec<decltype(d)> narrow;
      if constexpr (sizeof(T) == 1) {
        narrow = hn::TruncateTo(d, bits);
      } else {
        narrow = bits;
      }
      if (HWY_LIKELY(count_ == kLanes)) {
        hn::StoreU(narrow, d, reinterpret_cast<T*>(out));
      } else {
        hn::StoreN(narrow, d, reinterpret_cast<T*>(out), count_);
      }
      out += row < last_ ? stride : 0;
    });
  }

 private:
  template <typename Body>
  HWY_INLINE void Each(Body body) {
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) body(row, rows_[row]);
  }

  template <typename T>
  static HWY_INLINE V Saturate(V a) {
    using Range = std::numeric_limits<T>;
    a = hn::IfThenZeroElse(hn::IsNaN(a), a);
    return Held(hn::ConvertInRangeTo(
        Ints(),
        hn::Clamp(a, hn::Set(D(), Range::min()), hn::Set(D(), Range::max()))));
  }

  template <typename T>
  HWY_INLINE void Quantize(V scale, V zero_point) {
    Each([&](int, V& a) HWY_ATTR {
      a = Saturate<T>(hn::Add(hn::Round(hn::Div(a, scale)), zero_point));
    });
  }

  HWY_INLINE void Dequantize(V zero_point, V scale) {
    Each([&](int, V& a) HWY_ATTR {
      a = hn::Mul(hn::Sub(hn::ConvertTo(D(), AsInts(a)), zero_point), scale);
    });
  }

  HWY_INLINE V Scalar(int input) const {
    return Broadcast(args_.inputs[input].data);
  }

  template <typename T>
  HWY_INLINE V Read(const std::byte* row) const {
    const hn::Rebind<T, D> d;
    const T* from = reinterpret_cast<const T*>(row) + column_;
    const auto v = HWY_LIKELY(count_ == kLanes) ? hn::LoadU(d, from)
                                                : hn::LoadN(d, from, count_);
    if constexpr (sizeof(T) == 1) {
      return Held(hn::PromoteTo(Ints(), v));
    } else {
      return Held(v);
    }
  }

  static HWY_INLINE V Broadcast(const std::byte* element) {
    float bits;
    hwy::CopyBytes<4>(element, &bits);
    return hn::Set(D(), bits);
  }

  template <typename Reader>
  HWY_INLINE void ReadRows(const Link& link, Reader read) {
    const int64_t stride = args_.inputs[link.index].stride;
    const std::byte* in = args_.inputs[link.index].data + row_ * stride;
    Each([&](int row, V& v) HWY_ATTR {
      v = read(in);
      in += row < last_ ? stride : 0;
    });
  }

  template <typename T>
  HWY_INLINE void Load(const Link& link) {
    ReadRows(link, [&](const std::byte* in) HWY_ATTR { return Read<T>(in); });
  }

  HWY_INLINE void LoadRows(const Link& link) {
    ReadRows(link, [](const std::byte* in) HWY_ATTR { return Broadcast(in); });
  }

  template <typename Formula>
  HWY_INLINE void Combine(const Link& link, Formula formula) {
    if (link.source == Link::Source::kSlot) {
      const float* slot = Slot(link.index);
      return Each([&](int row, V& v) HWY_ATTR {
        v = formula(v, hn::Load(D(), slot + row * kLanes));
      });
    }
    const std::byte* data = args_.inputs[link.index].data;
    const V other = link.source == Link::Source::kScalar ? Broadcast(data)
                                                         : Read<int32_t>(data);
    Each([&](int, V& v) HWY_ATTR { v = formula(v, other); });
  }

  HWY_INLINE float* Slot(int index) const {
    return reinterpret_cast<float*>(args_.slots + index * Chain::kSlotBytes);
  }

  HWY_INLINE void Save(float* slot) {
    Each([&](int row, V& v)
             HWY_ATTR { hn::Store(v, D(), slot + row * kLanes); });
  }

  HWY_INLINE void Call(const Link& link) {
    float *in = Slot(link.index), *out = Slot(link.index + 1);
    Save(in);
    link.loop(out, std::max(kRows * kLanes, elementwise::kBlock), in, in, in);
    Each([&](int row, V& v)
             HWY_ATTR { v = hn::Load(D(), out + row * kLanes); });
  }

  const ChainArgs& args_;
  int64_t row_;
  int64_t last_;  // Of the tile's rows, counted from this block's first.
  int64_t column_;
  int64_t count_;
  V rows_[kRows];
};

template <bool kWhole>
HWY_INLINE void RunBlock(const Chain& chain, const ChainArgs& args, int64_t row,
                         int64_t column) {
  Block<kWhole> block(args, row, column);
  for (const Link& link : chain.links) block.Apply(link);
  if (args.result_width == 1) {
    block.template Store<uint8_t>();
  } else {
    block.template Store<uint32_t>();
  }
}

HWY_FLATTEN void RunBlocks(const Chain& chain, const ChainArgs& args) {
  for (int64_t row = 0; row < args.rows; row += kRows) {
    int64_t column = 0;
    for (; row + kRows <= args.rows && column + kLanes <= args.columns;
         column += kLanes) {
      RunBlock<true>(chain, args, row, column);
    }
    for (; column < args.columns; column += kLanes)
      RunBlock<false>(chain, args, row, column);
  }
}

}  // namespace
}  // namespace tensord::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linear {

HWY_EXPORT(RunBlocks);

void RunChain(const Chain& chain, const ChainArgs& args) {
  HWY_DYNAMIC_DISPATCH(RunBlocks)(chain, args);
}

}  // namespace tensord::linear
#endif
