// Spells each kind of reduction as a method and a finishing chain.

#include <limits>
#include <string>
#include <utility>

#include "kernels/reduce/accumulator.h"
#include "kernels/reduce/implementations.h"
#include "kernels/reduce/log_sum_exp.h"
#include "kernels/reduce/passes.h"

namespace tensord::reduce {
namespace {

using enum DType;
using enum ReduceKind;

KernelPtr MakeFold(std::string name, const Problem& problem,
                   const Method& first,
                   absl::FunctionRef<Chain(DType result)> finish) {
  const auto plan = [&](const Extent& extent, const DType* partial) -> Reducer {
    const Accumulator accumulator(partial ? first.Continued(*partial) : first,
                                  extent);
    return {accumulator.method().prepare.input(), accumulator.result(),
            accumulator.max_outer(), accumulator.max_width(),
            [accumulator](const std::byte* in, const Block& block, Results& out,
                          StopCheck& stop) {
              accumulator.Run(in, block, out, stop);
            }};
  };
  return MakePasses(std::move(name), problem.layout, plan, finish);
}

// Appends the steps from stored elements of `type` to their real values.
Chain ToReal(Chain chain, const TensorType& type, DType real) {
  const auto& quantization = type.quantization;
  if (!quantization) return chain;
  return chain.Cast(real).Affine(quantization->zero_point, quantization->scale,
                                 1);
}

// Appends the steps that store real values, over `divisor`, as `type`.
Chain ToStored(Chain chain, const TensorType& type, double divisor = 1) {
  if (const auto& quantization = type.quantization) {
    const int zero = quantization->zero_point;
    const double low = type.dtype == kUint8 ? 0 : LowestKey(type.dtype);
    const double high = type.dtype == kUint8 ? 255 : HighestKey(type.dtype);
    chain.Cast(kFloat64)
        .Affine(0, 1, divisor * quantization->scale)
        .Then(StepKind::kQuantize, {{low - zero, high - zero}, {zero}});
  } else if (divisor != 1) {
    chain.Affine(0, 1, divisor);
  }
  return chain.Cast(type.dtype);
}

// Appends the steps from a sum of real terms to the output.
Chain FinishSum(Chain chain, const Problem& problem) {
  if (problem.kind == kL2) chain.Then(StepKind::kSqrt);
  if (problem.kind == kLogSum) chain.Then(StepKind::kLog);
  return ToStored(std::move(chain), problem.output,
                  problem.kind == kMean ? SetSize(problem.layout) : 1);
}

Term TermOf(const Problem& problem) {
  if (problem.kind == kL2 || problem.kind == kSumSquare) return Term::kSquare;
  const TensorType& type = problem.input;
  const bool has_sign =
      IsFloat(type.dtype) || IsSignedInteger(type.dtype) || type.quantization;
  return problem.kind == kL1 && has_sign ? Term::kMagnitude : Term::kValue;
}

KernelPtr MakeRealSum(const Problem& problem, bool wide) {
  const TensorType& type = problem.input;
  wide |= type.dtype == kFloat64 || type.quantization;
  const Method method =
      SumMethod(ToReal(Chain(type.dtype), type, kFloat64), TermOf(problem),
                wide ? kFloat64 : kFloat32, kFloat64);
  return MakeFold("simd:reduce:sum", problem, method,
                  [&](DType sum) { return FinishSum(Chain(sum), problem); });
}

// Adds up `count` stored integers without losing a bit, or raises FE_OVERFLOW.
Method ExactSumMethod(DType dtype, int64_t count) {
  Chain prepare(dtype);
  if (Width(dtype) == 1) {
    return SumMethod(prepare, Term::kValue, dtype == kInt8 ? kInt16 : kUint16,
                     kInt64);
  }
  if (Width(dtype) == 2) prepare.Cast(kInt32);
  if (Width(dtype) == 8 || count >= std::numeric_limits<int32_t>::max()) {
    const int64_t most = std::numeric_limits<int64_t>::max() / count;
    prepare.Cast(kInt64).Then(
        StepKind::kBounded,
        {.integer = {IsSignedInteger(dtype) ? -most : 0, most}});
  }
  return SumMethod(prepare, Term::kValue, kInt64, kInt64);
}

KernelPtr MakeExactSum(const Problem& problem) {
  const DType dtype = problem.input.dtype;
  const int64_t count = SetSize(problem.layout);
  const auto finish = [&](DType sum) -> Chain {
    Chain chain(sum);
    if (const auto& quantization = problem.input.quantization) {
      chain.Cast(kFloat64).Affine(1.0 * count * quantization->zero_point,
                                  quantization->scale, 1);
      return FinishSum(chain, problem);
    }

    // A float that holds the sum exactly also truncates its quotient rightly,
    // and divides much sooner.
    if (Width(sum) == 2) return FinishSum(chain.Cast(kFloat32), problem);
    if ((Width(dtype) < 4 || dtype == kInt32) && count <= 1 << 21) {
      return FinishSum(chain.Cast(kFloat64), problem);
    }
    return chain.Then(StepKind::kDivide, {.integer = {count}}).Cast(dtype);
  };
  return MakeFold("simd:reduce:sum", problem, ExactSumMethod(dtype, count),
                  finish);
}

// Integers that wrap around may as well do so in a wider type.
DType WrappingLane(DType dtype) { return Width(dtype) == 8 ? kInt64 : kInt32; }

KernelPtr MakeSum(const Problem& problem, bool wide) {
  const DType dtype = problem.input.dtype;
  const bool quantized = problem.input.quantization.has_value();
  const Term term = TermOf(problem);
  if (IsFloat(dtype) || (quantized && term != Term::kValue)) {
    return MakeRealSum(problem, wide);
  }
  if (quantized || problem.kind == kMean) return MakeExactSum(problem);
  if (Width(dtype) <= 2 && term == Term::kValue) {
    const DType lane = Width(dtype) == 1 ? kInt8 : kInt16;
    return MakeFold("simd:reduce:sum", problem,
                    SumMethod(Chain(lane), term, lane, lane),
                    [](DType sum) { return Chain(sum); });
  }
  const DType lane = WrappingLane(dtype);
  return MakeFold("simd:reduce:sum", problem,
                  SumMethod(Chain(dtype), term, lane, lane),
                  [&](DType sum) { return Chain(sum).Cast(dtype); });
}

KernelPtr MakeProduct(const Problem& problem) {
  const TensorType& type = problem.input;
  // Every factor adds its own rounding error, which float32 has no room for.
  const DType lane = IsFloat(type.dtype) || type.quantization
                         ? kFloat64
                         : WrappingLane(type.dtype);
  return MakeFold(
      "simd:reduce:product", problem,
      ProductMethod(ToReal(Chain(type.dtype), type, kFloat64), lane),
      [&](DType product) { return ToStored(Chain(product), problem.output); });
}

KernelPtr MakeExtreme(const Problem& problem, bool largest) {
  const TensorType& type = problem.input;
  const KeyCode code = OrderKeys(type.dtype, largest);
  const auto finish = [&](DType key) -> Chain {
    Chain chain = Chain(key).Decode(code, type.dtype);
    if (type.quantization == problem.output.quantization) return chain;
    return ToStored(ToReal(chain, type, kFloat64), problem.output);
  };
  return MakeFold("simd:reduce:extreme", problem,
                  KeyMethod(Chain(type.dtype), code), finish);
}

KernelPtr MakeTruth(const Problem& problem, bool any) {
  const DType dtype = problem.input.dtype;
  const int32_t zero =
      problem.input.quantization.value_or(Quantization()).zero_point;
  const int64_t untrue = any ? LowestKey(dtype) : HighestKey(dtype);
  return MakeFold(
      "simd:reduce:extreme", problem,
      KeyMethod(Chain(dtype), TruthKeys(dtype, zero, any)), [&](DType key) {
        return Chain(key).Then(StepKind::kDiffers, {.integer = {untrue}});
      });
}

KernelPtr MakeLogSumExp(const Problem& problem) {
  const TensorType& type = problem.input;
  const Chain to_float =
      ToReal(Chain(type.dtype), type, kFloat32).Cast(kFloat32);
  return MakePasses(
      "simd:reduce:log_sum_exp", problem.layout,
      [&](const Extent& extent, const DType* partial) {
        return LogSumExpReducer(partial ? Chain(*partial) : to_float, extent);
      },
      [&](DType real) { return ToStored(Chain(real), problem.output); });
}

}  // namespace

KernelPtr MakeFoldKernel(const Problem& problem, bool wide) {
  switch (const ReduceKind kind = problem.kind) {
    case kMax:
    case kMin:
      return problem.input.dtype == kBool ? MakeTruth(problem, kind == kMax)
                                          : MakeExtreme(problem, kind == kMax);
    case kAny:
    case kAll:
      return MakeTruth(problem, kind == kAny);
    case kProd:
      return MakeProduct(problem);
    case kLogSumExp:
      return MakeLogSumExp(problem);
    default:
      return MakeSum(problem, wide);
  }
}

}  // namespace tensord::reduce
