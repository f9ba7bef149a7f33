#include "kernels/elementwise/lower.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/elementwise/program.h"

namespace tensord::elementwise {
namespace {

using enum DType;

constexpr bool IsHalf(DType dtype) {
  return IsFloat(dtype) && Width(dtype) == 2;
}

// The type that holds every value of `dtype`, and has a loop for everything.
constexpr DType Widest(DType dtype) {
  if (IsFloat(dtype)) return kFloat64;
  return dtype == kUint64 ? kUint64 : kInt64;
}

Loop FindLoop(ElementOp op, DType dtype) {
  for (const auto find : {FindSimdLoop, FindSimdMathLoop, FindPlainLoop}) {
    if (const Loop loop = find(op, dtype)) return loop;
  }
  return nullptr;
}

// A call's result, and the type to read it as.
struct Value {
  int call;
  DType dtype;
};

class Lowering {
 public:
  Value Input(DType dtype, AxisSet axes) {
    calls_.push_back({nullptr, {}, Width(dtype), axes});
    return {LastCall(), dtype};
  }

  Value Apply(const Instruction& instruction, absl::Span<const Value> values) {
    const Value a = values[instruction.operands.front()];
    const Value b = values[instruction.operands.back()];
    switch (instruction.op) {
      case ElementOp::kCast:
        return Cast(a, instruction.to);
      case ElementOp::kSelect:
        return Select(a, values[instruction.operands[1]], b);
      case ElementOp::kPow:
        return Cast(Pow(a, b), a.dtype);
      default:
        return Compute(instruction.op, a, b);
    }
  }

  std::vector<LoopCall> Finish(Value result, AxisSet axes) && {
    if (result.call != LastCall() || calls_.back().loop == nullptr) {
      constexpr DType kBits[] = {kUint8, kUint16, kUint32, kUint64};
      const DType bits = kBits[std::countr_zero<unsigned>(Width(result.dtype))];
      Emit(FindSimdCastLoop(bits, bits), bits, {result});
    }
    calls_.back().axes = axes;
    return std::move(calls_);
  }

 private:
  int LastCall() const { return static_cast<int>(calls_.size()) - 1; }

  Value Emit(Loop loop, DType dtype, absl::Span<const Value> operands) {
    LoopCall call = {loop, {}, Width(dtype), 0};
    for (size_t i = 0; i < call.operands.size(); ++i) {
      call.operands[i] = operands[std::min(i, operands.size() - 1)].call;
      call.axes |= calls_[call.operands[i]].axes;
    }
    calls_.push_back(call);
    return {LastCall(), dtype};
  }

  Value Cast(Value value, DType to) {
    const DType from = value.dtype;
    if (from == kBool) {
      const Value bit = Cast({value.call, kUint8}, kBool);
      return to == kBool ? bit : Cast({bit.call, kUint8}, to);
    }
    if (from == to ||
        (IsInteger(from) && IsInteger(to) && Width(from) == Width(to))) {
      return {value.call, to};
    }
    if (const Loop loop = FindSimdCastLoop(from, to)) {
      return Emit(loop, to, {value});
    }
    // FLOAT32 holds these exactly, so the result is rounded only once.
    if (Width(from) <= 2) return Cast(Cast(value, kFloat32), to);
    return Emit(PlainCastLoop(from, to), to, {value});
  }

  Value Select(Value condition, Value yes, Value no) {
    const Value chosen = Emit(FindSimdLoop(ElementOp::kSelect, yes.dtype),
                              yes.dtype, {condition, yes, no});
    return yes.dtype == kBool ? Cast(chosen, kBool) : chosen;
  }

  // The result may have a wider type than `base`.
  Value Pow(Value base, Value exponent) {
    if (IsInteger(base.dtype) && IsInteger(exponent.dtype)) {
      base = Cast(base, Widest(base.dtype));
      exponent = Cast(exponent, Widest(exponent.dtype));
      return Emit(PlainPowLoop(base.dtype, exponent.dtype), base.dtype,
                  {base, exponent});
    }
    exponent = Cast(exponent, kFloat64);
    if (base.dtype == kFloat32 || IsHalf(base.dtype)) {
      return Emit(SimdPowLoop(/*uniform=*/calls_[exponent.call].axes == 0),
                  kFloat32, {Cast(base, kFloat32), exponent});
    }
    return Compute(ElementOp::kPow, Cast(base, kFloat64), exponent);
  }

  // For a unary `op`, `b` is `a`.
  Value Compute(ElementOp op, Value a, Value b) {
    DType dtype = IsHalf(a.dtype) ? kFloat32 : a.dtype;
    if (FindLoop(op, dtype) == nullptr) dtype = Widest(dtype);
    const auto widen = [&](Value v) {
      return v.dtype == dtype ? v : Cast(v, dtype);
    };
    const Value x = widen(a);
    const Value y = b.call == a.call ? x : widen(b);
    const Loop loop = FindLoop(op, dtype);
    if (IsComparison(op) || dtype == kBool) return Emit(loop, kBool, {x, y});
    return Cast(Emit(loop, dtype, {x, y}), a.dtype);
  }

  std::vector<LoopCall> calls_;
};

}  // namespace

std::vector<LoopCall> Lower(const ElementwiseSpec& spec, TensorTypes inputs,
                            const Broadcast& broadcast) {
  Lowering lowering;
  std::vector<Value> values;
  values.reserve(inputs.size() + spec.program.size());
  for (int i = 0; i < inputs.size(); ++i) {
    values.push_back(lowering.Input(inputs[i].dtype, broadcast.inputs[i]));
  }
  for (const Instruction& instruction : spec.program) {
    values.push_back(lowering.Apply(instruction, values));
  }
  return std::move(lowering).Finish(values.back(), (1 << broadcast.rank()) - 1);
}

}  // namespace tensord::elementwise
