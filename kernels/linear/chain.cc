#include "kernels/linear/chain.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "kernels/elementwise/program.h"

namespace tensord::linear {
namespace {

using enum DType;
using Source = Link::Source;

bool IsHeld(DType dtype) {
  return dtype == kFloat32 || dtype == kInt32 || dtype == kUint8 ||
         dtype == kInt8;
}

std::optional<LinkOp> BinaryLink(ElementOp op, DType dtype) {
  const bool real = dtype == kFloat32;
  if (op == ElementOp::kAdd) return real ? LinkOp::kAdd : LinkOp::kAddIntegers;
  if (op == ElementOp::kSub) return real ? LinkOp::kSub : LinkOp::kSubIntegers;
  if (op == ElementOp::kMul) return real ? LinkOp::kMul : LinkOp::kMulIntegers;
  if (real && op == ElementOp::kDiv) return LinkOp::kDiv;
  if (real && op == ElementOp::kMin) return LinkOp::kMin;
  if (real && op == ElementOp::kMax) return LinkOp::kMax;
  if (real && op == ElementOp::kPRelu) return LinkOp::kPRelu;
  return std::nullopt;
}

// Going from link to link takes longer than most links do, and a quantized
// layer has some twenty.
std::vector<Link> JoinRuns(absl::Span<const Link> links) {
  using enum LinkOp;
  const auto starts_with = [&](std::initializer_list<LinkOp> run, int first,
                               int second) {
    return std::ranges::equal(links.subspan(0, run.size()), run, {},
                              &Link::op) &&
           links[first].source == Source::kScalar &&
           links[second].source == Source::kScalar;
  };
  std::vector<Link> joined;
  while (!links.empty()) {
    const bool to_uint8 =
        starts_with({kDiv, kRound, kAdd, kSaturateToUint8}, 0, 2);
    if (to_uint8 || starts_with({kDiv, kRound, kAdd, kSaturateToInt8}, 0, 2)) {
      joined.push_back({.op = to_uint8 ? kQuantizeToUint8 : kQuantizeToInt8,
                        .index = links[0].index,
                        .second = links[2].index});
      links.remove_prefix(4);
    } else if (starts_with({kToFloat, kSub, kMul}, 1, 2)) {
      joined.push_back({.op = kDequantize,
                        .index = links[1].index,
                        .second = links[2].index});
      links.remove_prefix(3);
    } else {
      joined.push_back(links[0]);
      links.remove_prefix(1);
    }
  }
  return joined;
}

// Values are numbered as the program's operands are.
class Compiler {
 public:
  Compiler(TensorTypes inputs, elementwise::ValueTypes types)
      : inputs_(inputs),
        types_(std::move(types)),
        links_(types_.size()),
        slots_(types_.size(), -1) {}

  std::optional<Chain> Compile(const ElementwiseSpec& spec) && {
    int value = static_cast<int>(inputs_.size());
    for (const Instruction& instruction : spec.program) {
      if (!Translate(instruction, types_[value], links_[value])) {
        return std::nullopt;
      }
      held_ = value++;
    }
    for (value = 0; value < std::ssize(links_); ++value) {
      chain_.links.insert(chain_.links.end(), links_[value].begin(),
                          links_[value].end());
      if (slots_[value] < 0) continue;
      if (IsInput(value)) chain_.links.push_back(Fetch(value));
      chain_.links.push_back({LinkOp::kSave, Source::kSlot, slots_[value]});
    }
    if (spec.program.empty()) chain_.links = {Fetch(0)};
    // Storing a byte wraps it anyway.
    const LinkOp last = chain_.links.back().op;
    if (Width(types_.back()) == 1 &&
        (last == LinkOp::kWrapToUint8 || last == LinkOp::kWrapToInt8)) {
      chain_.links.pop_back();
    }
    chain_.links = JoinRuns(chain_.links);
    return std::move(chain_);
  }

 private:
  bool IsInput(int value) const { return value < std::ssize(inputs_); }

  Source SourceOf(int value) const {
    if (!IsInput(value)) return Source::kSlot;
    if (value > 0 && inputs_[value].elements() == 1) return Source::kScalar;
    return value > 0 && inputs_[value].shape[0] == 1 &&
                   Width(types_[value]) == 4
               ? Source::kColumns
               : Source::kMatrix;
  }

  // A link that has `value` as its second operand.
  Link With(LinkOp op, int value) {
    const Source source = SourceOf(value);
    if (source == Source::kScalar || source == Source::kColumns) {
      return {op, source, value};
    }
    if (slots_[value] < 0) slots_[value] = chain_.slots++;
    return {op, Source::kSlot, slots_[value]};
  }

  // A link that puts `value` in the accumulator.
  Link Fetch(int value) {
    if (SourceOf(value) != Source::kMatrix)
      return With(LinkOp::kRestore, value);
    const LinkOp op = types_[value] == kUint8  ? LinkOp::kLoadUint8
                      : types_[value] == kInt8 ? LinkOp::kLoadInt8
                      : inputs_[value].shape[1] < inputs_[0].shape[1]
                          ? LinkOp::kLoadRows
                          : LinkOp::kLoad;
    return {op, Source::kMatrix, value};
  }

  bool Translate(const Instruction& instruction, DType dtype,
                 std::vector<Link>& links) {
    const ElementOp op = instruction.op;
    int first = instruction.operands.front();
    int second = instruction.operands.back();
    if ((op == ElementOp::kAdd || op == ElementOp::kMul) && second == held_) {
      std::swap(first, second);
    }
    if (first != held_) links.push_back(Fetch(first));
    const DType from = types_[first];
    if (op == ElementOp::kCast && from == kFloat32) {
      if (dtype == kUint8) links.push_back({LinkOp::kSaturateToUint8});
      if (dtype == kInt8) links.push_back({LinkOp::kSaturateToInt8});
      return dtype != kInt32;
    }
    if (op == ElementOp::kCast) {
      if (dtype == kFloat32) links.push_back({LinkOp::kToFloat});
    } else if (const std::optional<LinkOp> binary = BinaryLink(op, dtype)) {
      links.push_back(With(*binary, second));
    } else {
      return dtype == kFloat32 && instruction.operands.size() == 1 &&
             TranslateFunction(op, links);
    }
    if (dtype == kUint8) links.push_back({LinkOp::kWrapToUint8});
    if (dtype == kInt8) links.push_back({LinkOp::kWrapToInt8});
    return true;
  }

  bool TranslateFunction(ElementOp op, std::vector<Link>& links) {
    if (op == ElementOp::kRound) {
      links.push_back({LinkOp::kRound});
      return true;
    }
    elementwise::Loop loop = elementwise::FindSimdLoop(op, kFloat32);
    if (loop == nullptr) loop = elementwise::FindSimdMathLoop(op, kFloat32);
    links.push_back({LinkOp::kCall, Source::kSlot, chain_.slots, loop});
    chain_.slots += 2;
    return loop != nullptr;
  }

  TensorTypes inputs_;
  elementwise::ValueTypes types_;
  std::vector<std::vector<Link>> links_;  // That compute each value.
  std::vector<int> slots_;                // Where each is saved, if it is.
  int held_ = -1;
  Chain chain_;
};

}  // namespace

std::optional<Chain> MakeChain(const ElementwiseSpec& program,
                               TensorTypes inputs) {
  elementwise::ValueTypes types;
  if (program.program.empty()) {
    for (const TensorType& input : inputs) types.push_back(input.dtype);
  } else {
    types = *elementwise::CheckProgram(program, inputs);
  }
  const auto is_column_of_bytes = [&](const TensorType& type) {
    return Width(type.dtype) == 1 && type.shape[0] > 1 &&
           type.shape[1] < inputs[0].shape[1];
  };
  if (!std::ranges::all_of(types, IsHeld) ||
      std::ranges::any_of(inputs, is_column_of_bytes)) {
    return std::nullopt;
  }
  return Compiler(inputs, std::move(types)).Compile(program);
}

}  // namespace tensord::linear
