#include "server/formats/common/trial.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/outline.h"
#include "server/formats/common/ports.h"

namespace tensord {
namespace formats {
namespace {

constexpr int64_t kOpen = Port::kAnyLength;

// What stands for each open length, and for an open rank. The guesses decide
// only how far a trial gets, so they are the lengths that models commonly take.
struct Guess {
  int64_t length;
  int rank;
};
constexpr Guess kGuesses[] = {{32, 2}, {224, 4}, {1, 1}};

// A node may take as long to fail as the whole graph takes to build.
constexpr int kMaxFailedNodes = 64;

// A tensor whose element type is the same for every request.
struct StandIn {
  Value value = OutlineNode::kOmitted;

  // Whether no guess went into it: its type, and its elements if the builder
  // knows them, are those of every request.
  bool exact = true;

  // What all requests agree on, in the form of Port::shape.
  std::optional<Dims> shape{std::in_place};
};

bool HasOpenLength(DimsView shape) {
  return std::ranges::count(shape, kOpen) > 0;
}

// Nothing if two lengths that are not open conflict. Open ranks are passed
// over.
std::optional<Dims> BroadcastShapes(absl::Span<const StandIn> operands) {
  Dims result;
  for (const StandIn& operand : operands) {
    const Dims shape = operand.shape.value_or(Dims());
    if (shape.size() > result.size()) {
      result.insert(result.begin(), shape.size() - result.size(), 1);
    }
    int64_t* merged = result.end() - shape.size();
    for (const int64_t length : shape) {
      if (*merged == 1 || (*merged == kOpen && length != 1)) {
        *merged = length;
      } else if (length != 1 && length != kOpen && length != *merged) {
        return std::nullopt;
      }
      ++merged;
    }
  }
  return result;
}

// Whether the ranks of a node's results are the same for every request.
bool HasFixedRanks(ShapeRule rule, absl::Span<const StandIn> inputs) {
  switch (rule) {
    case ShapeRule::kUnknown:
    case ShapeRule::kBranch:
      return false;
    case ShapeRule::kBroadcast:
    case ShapeRule::kJoin:
      return std::ranges::all_of(
          inputs, [](const StandIn& input) { return input.shape.has_value(); });
    case ShapeRule::kFixedRank:
    case ShapeRule::kFixedAxes:
      return inputs[0].shape &&
             std::ranges::all_of(inputs.subspan(1), &StandIn::exact);
  }
  __builtin_unreachable();
}

Values ValuesOf(absl::Span<const StandIn> tensors) {
  Values values;
  for (const StandIn& tensor : tensors) values.push_back(tensor.value);
  return values;
}

// One pass over the nodes, with one guess.
class Trial {
 public:
  Trial(const Outline& outline, const Limits& limits)
      : outline_(outline),
        builder_(limits),
        tensors_(outline.constants.size()) {}

  absl::Status Run(const Signature& signature, Guess guess) {
    for (size_t i = 0; i < outline_.constants.size(); ++i) {
      if (const std::optional<Constant>& constant = outline_.constants[i]) {
        tensors_[i] = Exact(builder_.AddWeight(*constant));
      }
    }
    for (size_t i = 0; i < outline_.inputs.size(); ++i) {
      const Port& port = signature.inputs[i];
      ABSL_RETURN_IF_ERROR(AddInput(port, guess, tensors_[outline_.inputs[i]]))
              .SetPrepend()
          << "input " << Quote(port.name) << ": ";
    }
    for (const OutlineNode& node : outline_.nodes) {
      if (failures_ >= kMaxFailedNodes) break;
      ABSL_RETURN_IF_ERROR(TryNode(node));
    }
    for (size_t i = 0; i < outline_.outputs.size(); ++i) {
      if (const std::optional<StandIn>& output =
              tensors_[outline_.outputs[i]]) {
        ABSL_RETURN_IF_ERROR(
            CheckOutput(signature.outputs[i], builder_.type(output->value)));
      }
    }
    return absl::OkStatus();
  }

  // Whether another guess could get further.
  bool inconclusive() const { return guessed_ && failures_ > 0; }

 private:
  StandIn Exact(Value value) const {
    return {value, true, builder_.type(value).shape};
  }

  absl::Status AddInput(const Port& port, Guess guess,
                        std::optional<StandIn>& tensor) {
    const bool exact =
        !port.optional && port.shape && !HasOpenLength(*port.shape);
    guessed_ |= !exact;
    if (port.optional) {
      // Its default is the guess.
      if (tensor && builder_.type(tensor->value).dtype == port.dtype) {
        tensor = {tensor->value, false, std::nullopt};
      } else {
        tensor.reset();
      }
      return absl::OkStatus();
    }
    TensorType type = {port.dtype, port.shape.value_or(Dims(guess.rank, kOpen)),
                       port.quantization};
    std::ranges::replace(type.shape, kOpen, guess.length);
    // A request has elements to offer, which the builder refuses if they are
    // many.
    const auto unavailable = [](std::byte*) {
      return absl::FailedPreconditionError("a trial has no elements");
    };
    const absl::StatusOr<Value> value =
        exact ? builder_.AddInput(std::move(type), unavailable)
              : builder_.AddInput(std::move(type));
    if (value.ok()) {
      tensor = {*value, exact, port.shape};
      return absl::OkStatus();
    }
    ++failures_;
    return exact ? value.status() : absl::OkStatus();
  }

  absl::Status TryNode(const OutlineNode& node) {
    std::vector<StandIn> inputs;
    for (const int64_t id : node.inputs) {
      if (id != OutlineNode::kOmitted && !tensors_[id]) return absl::OkStatus();
      inputs.push_back(id == OutlineNode::kOmitted ? StandIn() : *tensors_[id]);
    }
    const bool exact = std::ranges::all_of(inputs, &StandIn::exact);
    if (!exact && node.rule == ShapeRule::kBranch) return absl::OkStatus();

    const absl::StatusOr<Values> results =
        node.lower(ValuesOf(inputs), builder_);
    if (!results.ok()) {
      ++failures_;
      if (!exact) return FindFaultDespiteGuess(node, inputs, results.status());
      // The one needs a request's elements; to the other, guesses may have
      // added.
      const bool excused =
          absl::IsFailedPrecondition(results.status()) ||
          (guessed_ && absl::IsResourceExhausted(results.status()));
      return excused ? absl::OkStatus() : results.status();
    }
    std::vector<Dims> shapes;
    if (!exact && HasFixedRanks(node.rule, inputs)) {
      shapes = CommonShapes(node, inputs, *results);
    }
    for (size_t i = 0; i < results->size(); ++i) {
      if (node.outputs[i] == OutlineNode::kOmitted) continue;
      StandIn result = Exact((*results)[i]);
      if (!exact) result = {result.value, false, std::nullopt};
      if (!shapes.empty()) result.shape = shapes[i];
      tensors_[node.outputs[i]] = std::move(result);
    }
    return absl::OkStatus();
  }

  // `node` has failed with `error`. Returns an error if it would for any guess.
  absl::Status FindFaultDespiteGuess(const OutlineNode& node,
                                     absl::Span<const StandIn> inputs,
                                     const absl::Status& error) {
    const bool broadcasts = node.rule == ShapeRule::kBroadcast;
    if (broadcasts && !BroadcastShapes(inputs)) return error;
    if (!broadcasts && !HasFixedRanks(node.rule, inputs))
      return absl::OkStatus();
    absl::Status fault;
    if (broadcasts || node.rule == ShapeRule::kJoin) {
      fault = LowerOnUnitLengths(node, inputs).status();
    } else {
      // An error that names no length reads the same for any.
      fault = LowerWithOpenLengths(node, inputs, 1).status();
      if (fault != error ||
          fault != LowerWithOpenLengths(node, inputs, 2).status()) {
        return absl::OkStatus();
      }
    }
    return absl::IsInvalidArgument(fault) ? fault : absl::OkStatus();
  }

  // What all requests agree on, for each result of a node that HasFixedRanks().
  std::vector<Dims> CommonShapes(const OutlineNode& node,
                                 absl::Span<const StandIn> inputs,
                                 const Values& results) {
    if (node.rule == ShapeRule::kBroadcast) {
      return std::vector(results.size(), BroadcastShapes(inputs).value());
    }
    absl::StatusOr<Values> one, two;
    if (node.rule == ShapeRule::kFixedAxes) {
      one = LowerWithOpenLengths(node, inputs, 1);
      two = LowerWithOpenLengths(node, inputs, 2);
    }
    std::vector<Dims> shapes(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      shapes[i].assign(builder_.type(results[i]).rank(), kOpen);
      if (!one.ok() || !two.ok()) continue;
      std::ranges::transform(
          builder_.type((*one)[i]).shape, builder_.type((*two)[i]).shape,
          shapes[i].begin(),
          [](int64_t a, int64_t b) { return a == b ? a : kOpen; });
    }
    return shapes;
  }

  absl::StatusOr<Values> LowerOnUnitLengths(const OutlineNode& node,
                                            absl::Span<const StandIn> inputs) {
    Values values = ValuesOf(inputs);
    for (Value& value : values) {
      if (value == OutlineNode::kOmitted) continue;
      TensorType type = builder_.type(value);
      std::ranges::fill(type.shape, 1);
      ABSL_ASSIGN_OR_RETURN(value, builder_.AddInput(std::move(type)));
    }
    return node.lower(values, builder_);
  }

  // With `length` for each open length of the first input.
  absl::StatusOr<Values> LowerWithOpenLengths(const OutlineNode& node,
                                              absl::Span<const StandIn> inputs,
                                              int64_t length) {
    Values values = ValuesOf(inputs);
    TensorType type = builder_.type(values[0]);
    type.shape = inputs[0].shape.value();
    std::ranges::replace(type.shape, kOpen, length);
    ABSL_ASSIGN_OR_RETURN(values[0], builder_.AddInput(std::move(type)));
    return node.lower(values, builder_);
  }

  const Outline& outline_;
  GraphBuilder builder_;
  std::vector<std::optional<StandIn>> tensors_;  // Nothing for one left out.
  bool guessed_ = false;
  int failures_ = 0;
};

}  // namespace
}  // namespace formats

absl::Status TryModel(const Model& model, const Limits& limits) {
  const formats::Outline outline = model.MakeOutline();
  for (const formats::Guess guess : formats::kGuesses) {
    formats::Trial trial(outline, limits);
    ABSL_RETURN_IF_ERROR(trial.Run(model.signature(), guess));
    if (!trial.inconclusive()) break;
  }
  return absl::OkStatus();
}

}  // namespace tensord
