#include "server/formats/common/einsum.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "kernels/copy/view.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/products.h"

namespace tensord::formats {
namespace {

constexpr size_t kMaxEinsumOperands = 64;

// A character for each axis: its letter, or for one under an ellipsis a code
// below kEllipsisEnd, counted from the right so that such axes broadcast.
using Labels = std::string;
constexpr char kEllipsisEnd = kMaxRank + 1;

Labels Ellipsis(int axes) {
  Labels labels;
  for (int i = axes; i > 0; --i) labels += static_cast<char>(kEllipsisEnd - i);
  return labels;
}

template <typename Predicate>
Labels Only(Labels labels, Predicate keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}
Labels Among(Labels labels, const Labels& others) {
  return Only(std::move(labels),
              [&](char label) { return absl::StrContains(others, label); });
}
Labels Without(Labels labels, const Labels& others) {
  return Only(std::move(labels),
              [&](char label) { return !absl::StrContains(others, label); });
}

absl::StatusOr<Labels> ParseTerm(std::string_view term, int ellipsis_axes) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  if (!std::ranges::all_of(absl::StrCat(sides.first, sides.second),
                           absl::ascii_isalpha)) {
    return Invalid(Quote(term), " is not made of letters and one ellipsis");
  }
  return absl::StrCat(
      sides.first, Ellipsis(absl::StrContains(term, "...") ? ellipsis_axes : 0),
      sides.second);
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::array<int64_t, 128> lengths;  // By label.

  Dims ShapeOf(const Labels& labels) const {
    Dims shape;
    for (const char label : labels) shape.push_back(lengths[label]);
    return shape;
  }
};

absl::Status AddTerm(std::string_view term, const TensorType& type,
                     Equation& equation) {
  const int spare = type.rank() + 3 - static_cast<int>(std::ssize(term));
  ABSL_ASSIGN_OR_RETURN(const Labels labels,
                        ParseTerm(term, std::max(spare, 0)));
  if (labels.size() != type.shape.size()) {
    return Invalid(Quote(term), " does not name the axes of ", ToString(type));
  }
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    int64_t& length = equation.lengths[labels[axis]];
    if (length == 1) length = type.shape[axis];
    if ((type.shape[axis] != length && type.shape[axis] != 1) ||
        type.shape[axis] != type.shape[labels.find(labels[axis])]) {
      return Invalid("axis ", axis, " of ", Quote(term), ", ", ToString(type),
                     ", differs in length from another of its name");
    }
  }
  equation.inputs.push_back(labels);
  return absl::OkStatus();
}

absl::StatusOr<Equation> ParseEquation(std::string_view given,
                                       TensorTypes types) {
  const std::string text = absl::StrReplaceAll(given, {{" ", ""}});
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(text, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> terms = absl::StrSplit(
      sides.first, absl::MaxSplits(',', static_cast<int>(types.size())));
  if (terms.size() != types.size()) {
    return Invalid(Quote(given), " needs one term for each of ", types.size(),
                   " inputs");
  }
  Equation equation;
  equation.lengths.fill(1);
  Labels all;
  for (size_t i = 0; i < terms.size(); ++i) {
    ABSL_RETURN_IF_ERROR(AddTerm(terms[i], types[i], equation));
    all += equation.inputs.back();
  }
  const Labels ellipsis = Among(Ellipsis(kMaxRank), all);
  if (!absl::StrContains(text, "->")) {
    Labels once = Only(Without(all, ellipsis), [&](char label) {
      return std::ranges::count(all, label) == 1;
    });
    std::ranges::sort(once);
    equation.output = ellipsis + once;
    return equation;
  }
  ABSL_ASSIGN_OR_RETURN(
      equation.output,
      ParseTerm(sides.second, static_cast<int>(ellipsis.size())));
  for (const char label : equation.output) {
    if (!absl::StrContains(all, label) ||
        std::ranges::count(equation.output, label) > 1) {
      return Invalid("the output ", Quote(sides.second),
                     " repeats an axis, or names one that no input has");
    }
  }
  return equation;
}

// Has no axis twice, and none of length 1, so nothing is left to broadcast.
struct Factor {
  Expr value;
  Labels labels;
};

Factor TakeDiagonal(const Emitter& emit, Value operand, const Labels& labels) {
  const Dims shape = emit.builder().type(operand).shape;
  const Dims strides = DenseStrides(shape);
  ViewSpec view;
  Labels distinct;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (const size_t at = distinct.find(labels[axis]); at != Labels::npos) {
      view.strides[at] += strides[axis];
      continue;
    }
    distinct += labels[axis];
    view.shape.push_back(shape[axis]);
    view.strides.push_back(strides[axis]);
  }
  return {Product(view.shape) == Product(shape)
              ? emit.Reshape(operand, view.shape)
              : emit.Add(view, {operand}),
          distinct};
}

Dims PositionsIn(const Factor& factor, const Labels& labels) {
  Dims axes;
  for (const char label : labels) {
    axes.push_back(static_cast<int64_t>(factor.labels.find(label)));
  }
  return axes;
}

Factor SumAllBut(const Emitter& emit, const Factor& factor,
                 const Labels& kept) {
  const Dims axes = PositionsIn(factor, Without(factor.labels, kept));
  if (axes.empty()) return factor;
  return {emit.Add(ReduceSpec{ReduceKind::kSum, axes}, {factor.value}),
          Among(factor.labels, kept)};
}

Expr Arrange(const Emitter& emit, const Factor& factor, const Labels& order) {
  if (order == factor.labels) return factor.value;
  return emit.Add(TransposeSpec{PositionsIn(factor, order)}, {factor.value});
}

// Each axis is in both factors, or in `kept`.
Factor Contract(const Emitter& emit, const Equation& equation, const Factor& a,
                const Factor& b, const Labels& kept) {
  const Labels shared = Among(a.labels, b.labels);
  const Labels batch = Among(shared, kept), depth = Without(shared, kept);
  const Labels rows = Without(a.labels, shared);
  const Labels columns = Without(b.labels, shared);
  const auto matrices = [&](const Factor& factor, const Labels& down,
                            const Labels& across) {
    return emit.Reshape(
        Arrange(emit, factor, batch + down + across),
        {Product(equation.ShapeOf(batch)), Product(equation.ShapeOf(down)),
         Product(equation.ShapeOf(across))});
  };
  const Expr left = matrices(a, rows, depth);
  const Expr right = matrices(b, depth, columns);
  const Labels labels = batch + rows + columns;
  return {emit.Reshape(depth.empty() ? emit.Map(ElementOp::kMul, {left, right})
                                     : MatMul(emit, left, right),
                       equation.ShapeOf(labels)),
          labels};
}

}  // namespace

Expr Einsum(const Emitter& emit, std::string_view equation,
            const Values& operands) {
  if (operands.empty() || operands.size() > kMaxEinsumOperands) {
    return Invalid("inputs: ", operands.size(), " are not from 1 to ",
                   kMaxEinsumOperands);
  }
  std::vector<TensorType> types;
  for (const Value operand : operands) {
    types.push_back(emit.builder().type(operand));
  }
  ABSL_ASSIGN_OR_RETURN(const Equation parsed, ParseEquation(equation, types),
                        _.SetPrepend() << "equation: ");
  std::vector<Factor> factors;
  factors.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    factors.push_back(TakeDiagonal(emit, operands[i], parsed.inputs[i]));
  }
  const auto needed_from = [&](size_t first) {
    Labels labels = parsed.output;
    for (size_t i = first; i < factors.size(); ++i) labels += factors[i].labels;
    return labels;
  };
  Factor product = SumAllBut(emit, factors[0], needed_from(1));
  for (size_t i = 1; i < factors.size(); ++i) {
    const Labels kept = needed_from(i + 1);
    product =
        Contract(emit, parsed, product,
                 SumAllBut(emit, factors[i], kept + product.labels), kept);
  }
  return emit.Reshape(
      Arrange(emit, product, Among(parsed.output, product.labels)),
      parsed.ShapeOf(parsed.output));
}

}  // namespace tensord::formats
