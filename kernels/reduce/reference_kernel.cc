// One result at a time, one element at a time, in the widest arithmetic.

#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"
#include "kernels/reduce/implementations.h"
#include "kernels/reduce/keys.h"

namespace tensord::reduce {
namespace {

using enum ReduceKind;

// Holds every element exactly, and the square of any.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// Some of a tensor's axes.
struct AxisGroup {
  Dims lengths;
  Dims strides;

  // The offset of the element that is `index`th along these axes.
  int64_t Offset(int64_t index) const {
    int64_t offset = 0;
    for (size_t i = lengths.size(); i-- > 0; index /= lengths[i]) {
      offset += index % lengths[i] * strides[i];
    }
    return offset;
  }
};

// The elements that make one result.
class Set {
 public:
  Set(const TensorType& type, const AxisGroup& axes, const std::byte* in,
      int64_t start, StopCheck& stop)
      : type_(type), axes_(axes), in_(in), start_(start), stop_(stop) {}

  int64_t size() const { return Product(axes_.lengths); }

  // Passes the real value of each to `visit`, in order, until told to stop.
  void ForEach(absl::FunctionRef<void(Real)> visit) const {
    const int64_t length = axes_.lengths.back();
    for (int64_t row = 0, count = size(); row < count; row += length) {
      const int64_t offset = start_ + axes_.Offset(row);
      for (int64_t i = 0; i < length; ++i) {
        if (stop_.After(1)) return;
        visit(Load(offset + i * axes_.strides.back()));
      }
    }
  }

  template <typename T, typename Function>
  T Fold(T total, Function function) const {
    ForEach([&](Real x) { total = function(total, x); });
    return total;
  }

 private:
  Real Load(int64_t offset) const {
    const Real stored = VisitDType(type_.dtype, [&]<typename T>() -> Real {
      const T element = reinterpret_cast<const T*>(in_)[offset];
      if constexpr (std::is_integral_v<T>) {
        return element;
      }
      return ToDouble(element);
    });
    if (type_.dtype == DType::kBool) return stored != 0;
    return type_.quantization ? type_.quantization->ToReal(stored) : stored;
  }

  const TensorType& type_;
  const AxisGroup& axes_;
  const std::byte* in_;
  int64_t start_;
  StopCheck& stop_;
};

// Whether `a` is more extreme than `b`.
bool Beats(Real a, Real b, bool largest) {
  return !std::isnan(b) && (std::isnan(a) || (largest ? a > b : a < b));
}

Real Extreme(const Set& set, bool largest) {
  return set.Fold(largest ? -kInfinity : kInfinity, [&](Real best, Real x) {
    return Beats(x, best, largest) ? x : best;
  });
}

int64_t ArgExtreme(const Set& set, bool largest, bool last) {
  const Real best = Extreme(set, largest);
  int64_t found = -1;
  int64_t index = 0;
  set.ForEach([&](Real x) {
    if (!Beats(best, x, largest) && (last || found < 0)) found = index;
    ++index;
  });
  return found;
}

// Keeps the exponent apart, so that no order of factors overflows.
Real RealProduct(const Set& set) {
  int64_t exponent = 0;
  const Real fraction = set.Fold(Real{1}, [&](Real product, Real x) {
    int gained = 0;
    product = std::frexp(product * x, &gained);
    exponent += gained;
    return product;
  });
  return std::scalbln(fraction, exponent);
}

Real LogSumExp(const Set& set) {
  const Real max = Extreme(set, true);
  if (!std::isfinite(max)) return max;
  return max + std::log(set.Fold(Real{0}, [&](Real sum, Real x) {
           return sum + std::exp(static_cast<double>(x - max));
         }));
}

Real RealResult(ReduceKind kind, const Set& set) {
  switch (kind) {
    case kMean:
      return RealResult(kSum, set) / set.size();
    case kMax:
    case kMin:
      return Extreme(set, kind == kMax);
    case kProd:
      return RealProduct(set);
    case kL1:
      return set.Fold(Real{0},
                      [](Real sum, Real x) { return sum + std::abs(x); });
    case kL2:
      return std::sqrt(RealResult(kSumSquare, set));
    case kSumSquare:
      return set.Fold(Real{0}, [](Real sum, Real x) { return sum + x * x; });
    case kLogSum:
      return std::log(RealResult(kSum, set));
    case kLogSumExp:
      return LogSumExp(set);
    default:
      return set.Fold(Real{0}, [](Real sum, Real x) { return sum + x; });
  }
}

__int128 ToInteger(Real x) {
  const auto magnitude =
      static_cast<__int128>(static_cast<uint64_t>(std::abs(x)));
  return x < 0 ? -magnitude : magnitude;
}

// The result modulo 2^64, for an output of integers that are not quantized.
uint64_t IntegerResult(const Problem& problem, const Set& set) {
  const auto wrapping = [&](uint64_t identity, auto combine) {
    return set.Fold(identity, [&](uint64_t total, Real x) -> uint64_t {
      return combine(total, static_cast<uint64_t>(ToInteger(x)), x < 0);
    });
  };
  switch (const ReduceKind kind = problem.kind) {
    case kAny:
      return set.Fold(false, [](bool any, Real x) { return any || x != 0; });
    case kAll:
      return set.Fold(true, [](bool all, Real x) { return all && x != 0; });
    case kArgMax:
    case kArgMin:
      return ArgExtreme(set, kind == kArgMax, problem.select_last_index);
    case kMax:
    case kMin: {
      if (set.size() > 0) return ToInteger(Extreme(set, kind == kMax));
      const DType dtype = problem.input.dtype;
      if (dtype == DType::kBool) return kind == kMin;
      const uint64_t lowest = IsSignedInteger(dtype) ? LowestKey(dtype) : 0;
      return kind == kMax ? lowest : ~lowest;
    }
    case kMean:
      return set.Fold(__int128{0}, [](__int128 sum, Real x) {
        return sum + ToInteger(x);
      }) / set.size();
    case kProd:
      return wrapping(1,
                      [](auto product, auto x, bool) { return product * x; });
    case kL1:
      return wrapping(0, [](auto sum, auto x, bool negative) {
        return negative ? sum - x : sum + x;
      });
    case kSumSquare:
      return wrapping(0, [](auto sum, auto x, bool) { return sum + x * x; });
    default:
      return wrapping(0, [](auto sum, auto x, bool) { return sum + x; });
  }
}

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:reduce"), problem_(problem) {
    Dims shape;
    for (const ReductionAxis& axis : problem.layout)
      shape.push_back(axis.length);
    const Dims strides = DenseStrides(shape);
    for (size_t i = 0; i < shape.size(); ++i) {
      AxisGroup& axes = problem.layout[i].reduced ? reduced_ : kept_;
      axes.lengths.push_back(shape[i]);
      axes.strides.push_back(strides[i]);
    }
  }

  void Run(const KernelArgs& args) const override {
    const int width = Width(problem_.output.dtype);
    // An element takes about as long here as 64 bytes of memory traffic.
    ParallelRanges(args.pool, problem_.output.elements(),
                   GrainFor(64 * Product(reduced_.lengths)),
                   [&](int64_t begin, int64_t end, int) {
                     StopCheck stop(args.pool);
                     for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
                       Reduce({problem_.input, reduced_, args.input(),
                               kept_.Offset(i), stop},
                              args.output() + i * width);
                     }
                   });
  }

 private:
  void Reduce(const Set& set, std::byte* out) const {
    const TensorType& type = problem_.output;
    if (!IsFloat(type.dtype) && !type.quantization) {
      const uint64_t bits = IntegerResult(problem_, set);
      VisitWidth(Width(type.dtype), [&]<typename T>() {
        *reinterpret_cast<T*>(out) = static_cast<T>(bits);
      });
      return;
    }
    const auto real = static_cast<double>(RealResult(problem_.kind, set));
    VisitDType(type.dtype, [&]<typename T>() {
      if constexpr (AnyFloat<T>) {
        *reinterpret_cast<T*>(out) = RoundTo<T>(real);
      } else if constexpr (sizeof(T) <= 2) {
        *reinterpret_cast<T*>(out) = type.quantization->ToStored<T>(real);
      }
    });
  }

  Problem problem_;
  AxisGroup kept_;
  AxisGroup reduced_;
};

}  // namespace

KernelPtr MakeReferenceKernel(const Problem& problem) {
  return std::make_unique<ReferenceKernel>(problem);
}

}  // namespace tensord::reduce
