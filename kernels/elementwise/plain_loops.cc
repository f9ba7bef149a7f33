// Scalar loops, for the operations and casts that are rare or have no vector
// instructions.

#include "kernels/elementwise/loops.h"
#include "kernels/elementwise/scalar_ops.h"

namespace tensord::elementwise {
namespace {

// Flattening leaves only the case of `op` in the loop.
template <typename T, ElementOp op>
[[gnu::flatten]] void EvaluateEach(void* out, int64_t count, const void* a,
                                   const void* b, const void*) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] =
        Evaluate(op, static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

template <typename T, ElementOp... ops>
Loop FindAmong(ElementOp op) {
  Loop loop = nullptr;
  ((loop = op == ops ? EvaluateEach<T, ops> : loop), ...);
  return loop;
}

template <typename Base, typename Exponent>
void PowEach(void* out, int64_t count, const void* a, const void* b,
             const void*) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Base*>(out)[i] = IntegerPow(static_cast<const Base*>(a)[i],
                                            static_cast<const Exponent*>(b)[i]);
  }
}

template <typename Base>
Loop PowLoopFor(DType exponent) {
  return exponent == DType::kInt64 ? PowEach<Base, int64_t>
                                   : PowEach<Base, uint64_t>;
}

template <typename From, typename To>
void ConvertEach(void* out, int64_t count, const void* a, const void*,
                 const void*) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(out)[i] = Convert<To>(static_cast<const From*>(a)[i]);
  }
}

}  // namespace

Loop FindPlainLoop(ElementOp op, DType dtype) {
  using enum ElementOp;
  switch (dtype) {
    case DType::kInt64:
      return FindAmong<int64_t, kPRelu, kDiv, kFloorDiv, kRem, kFloorMod>(op);
    case DType::kUint64:
      return FindAmong<uint64_t, kPRelu, kDiv, kFloorDiv, kRem, kFloorMod>(op);
    case DType::kFloat64:
      return FindAmong<double, kExp, kLog, kSigmoid, kExpm1, kErf, kTanh, kSin,
                       kCos, kAtan, kGelu, kGeluTanh, kSilu, kHardSwish,
                       kSoftplus, kPRelu, kFloorDiv, kRem, kFloorMod, kPow>(op);
    default:
      return nullptr;
  }
}

Loop PlainPowLoop(DType base, DType exponent) {
  return base == DType::kInt64 ? PowLoopFor<int64_t>(exponent)
                               : PowLoopFor<uint64_t>(exponent);
}

Loop PlainCastLoop(DType from, DType to) {
  return VisitDType(from, [&]<typename From>() {
    return VisitDType(to, []<typename To>() -> Loop {
      // FindSimdCastLoop() has every cast between integers.
      if constexpr (HalfFloat<From> || !(AnyFloat<From> || AnyFloat<To>)) {
        return nullptr;
      } else {
        return ConvertEach<From, To>;
      }
    });
  });
}

}  // namespace tensord::elementwise
