#include "kernels/pool/problem.h"

#include <cmath>
#include <functional>
#include <limits>

#include "kernels/core/element.h"

namespace tensord::pool {
namespace {

template <typename Member>
int64_t ProductOver(const WindowAxes& axes, Member member,
                    int64_t product = 1) {
  for (const WindowAxis& axis : axes) {
    product = SaturatingMul(product, std::invoke(member, axis));
  }
  return product;
}

std::optional<Bounds> BoundsOf(const PoolSpec& spec, const TensorType& input) {
  if (spec.kind == PoolKind::kArgMax) return std::nullopt;
  // This turns any true byte into 1.
  if (input.dtype == DType::kBool) return Bounds{0, 1};
  if (spec.activation == Activation::kNone) return std::nullopt;

  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Bounds real = {0, kInfinity};
  if (spec.activation == Activation::kRelu1) real = {-1, 1};
  if (spec.activation == Activation::kRelu6) real = {0, 6};
  return VisitDType(input.dtype, [&]<typename T>() -> Bounds {
    if constexpr (AnyFloat<T>) {
      return real;
    } else if constexpr (sizeof(T) == 8) {
      // A double cannot hold the type's largest value, so infinity stands in.
      return {std::is_signed_v<T> ? real.low : 0, real.high};
    } else {
      const Quantization stored = input.quantization.value_or(Quantization{});
      return {ToDouble(stored.ToStored<T>(real.low)),
              ToDouble(stored.ToStored<T>(real.high))};
    }
  });
}

void MergeAxes(const WindowAxes& axes, Problem& problem) {
  WindowAxes& merged = problem.axes;
  for (const WindowAxis& axis : axes) {
    if (axis.IsIdentity() && (merged.empty() || axis.length == 1)) {
      problem.outer *= axis.length;
    } else if (!merged.empty() && merged.back().IsWhole() && axis.IsWhole()) {
      merged.back() = WindowAxis::Whole(merged.back().length * axis.length);
    } else {
      merged.push_back(axis);
    }
  }
  for (; !merged.empty() && merged.back().IsIdentity(); merged.pop_back()) {
    problem.inner *= merged.back().length;
  }
  if (merged.empty()) {
    merged.push_back(WindowAxis::Identity(problem.outer * problem.inner));
    problem.outer = problem.inner = 1;
  }
}

}  // namespace

int64_t Problem::input_elements() const {
  return ProductOver(axes, &WindowAxis::length, outer * inner);
}

int64_t Problem::output_elements() const {
  return ProductOver(axes, &WindowAxis::outputs, outer * inner);
}

int64_t Problem::window_cells() const {
  return ProductOver(axes, &WindowAxis::window);
}

int64_t Problem::max_taps() const {
  return ProductOver(axes, &WindowAxis::max_taps);
}

Problem Normalize(const PoolSpec& spec, const TensorType& input,
                  const WindowAxes& axes) {
  Problem problem = {
      .kind = spec.kind,
      .dtype = input.dtype,
      .outer = input.shape[0],
      .bounds = BoundsOf(spec, input),
  };
  if (spec.layout == PoolLayout::kChannelsFirst) {
    problem.outer *= input.shape[1];
  } else {
    problem.inner = input.shape.back();
  }
  MergeAxes(axes, problem);
  if (spec.kind == PoolKind::kLp || spec.kind == PoolKind::kRms) {
    problem.power = spec.p.value_or(2);
  }
  if (spec.count_padding && input.quantization) {
    problem.padding_value = input.quantization->zero_point;
  }
  return problem;
}

}  // namespace tensord::pool
