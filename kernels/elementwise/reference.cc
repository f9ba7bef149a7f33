#include <array>
#include <cstring>
#include <memory>
#include <variant>
#include <vector>

#include "kernels/core/scalar.h"
#include "kernels/core/stop_check.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/elementwise/program.h"
#include "kernels/elementwise/scalar_ops.h"

namespace tensord::elementwise {
namespace {

// Room for one element of any type.
using Element = std::array<std::byte, 8>;

template <typename From>
Element Cast(From value, DType to) {
  Element element = {};
  if (to == DType::kBool) {
    element[0] = std::byte{value != 0};
    return element;
  }
  VisitDType(to, [&]<typename To>() {
    const To converted = Convert<To>(value);
    std::memcpy(element.data(), &converted, sizeof(To));
  });
  return element;
}

template <typename A, typename B>
Scalar Pow(A base, B exponent) {
  if constexpr (std::integral<A> && std::integral<B>) {
    return IntegerPow(base, exponent);
  } else {
    return std::pow(static_cast<double>(base), static_cast<double>(exponent));
  }
}

// The result before it is cast to its own type.
Scalar Compute(ElementOp op, Scalar a, Scalar b) {
  if (op == ElementOp::kCast) return a;
  if (op == ElementOp::kPow) {
    return std::visit([](auto x, auto y) { return Pow(x, y); }, a, b);
  }
  return std::visit(
      [&]<typename T>(T x) -> Scalar {
        return Evaluate(op, x, std::get<T>(b));
      },
      a);
}

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(const ElementwiseSpec& spec, TensorTypes inputs)
      : Kernel("reference:elementwise"),
        program_(spec.program),
        inputs_(inputs.begin(), inputs.end()),
        types_(*CheckProgram(spec, inputs)),
        shape_(*BroadcastShape(inputs)) {}

  void Run(const KernelArgs& args) const override {
    const int64_t elements = Product(shape_);
    const int out_width = Width(types_.back());
    Element values[kMaxInputs + kMaxInstructions] = {};
    StopCheck stop(args.pool);
    for (int64_t index = 0; index < elements; ++index) {
      if (stop.After(std::ssize(program_))) return;
      int known = 0;
      for (const TensorType& input : inputs_) {
        const int width = Width(input.dtype);
        std::memcpy(values[known].data(),
                    args.input(known) + SourceIndex(input, index) * width,
                    width);
        ++known;
      }
      for (const Instruction& instruction : program_) {
        values[known] = Execute(instruction, values, types_[known]);
        ++known;
      }
      std::memcpy(args.output() + index * out_width, values[known - 1].data(),
                  out_width);
    }
  }

 private:
  // The element of `input` that lines up with element `index` of the output.
  int64_t SourceIndex(const TensorType& input, int64_t index) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (int back = 1; back <= input.rank(); ++back) {
      const int64_t length = input.shape[input.rank() - back];
      source += index % length * stride;
      stride *= length;
      index /= shape_[shape_.size() - back];
    }
    return source;
  }

  Element Execute(const Instruction& instruction, const Element* values,
                  DType type) const {
    const auto& operands = instruction.operands;
    const auto load = [&](int value) {
      return LoadScalar(types_[value], values[value].data());
    };
    Scalar result;
    if (instruction.op == ElementOp::kSelect) {
      const int chosen = operands[ToDouble(load(operands[0])) != 0 ? 1 : 2];
      if (type != DType::kBool) return values[chosen];
      result = load(chosen);
    } else {
      result = Compute(instruction.op, load(operands.front()),
                       load(operands.back()));
    }
    return std::visit([&](auto value) { return Cast(value, type); }, result);
  }

  std::vector<Instruction> program_;
  std::vector<TensorType> inputs_;
  ValueTypes types_;
  Dims shape_;
};

}  // namespace

KernelPtr MakeReferenceKernel(const ElementwiseSpec& spec, TensorTypes inputs) {
  return std::make_unique<ReferenceKernel>(spec, inputs);
}

}  // namespace tensord::elementwise
