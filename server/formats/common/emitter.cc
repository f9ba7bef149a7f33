#include "server/formats/common/emitter.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"

namespace tensord::formats {

Expr Emitter::ShapeOf(const Expr& x) const {
  ABSL_RETURN_IF_ERROR(x.status());
  return builder_.AddConstant(Constant::Of(builder_.EvaluateType(*x).shape));
}

absl::StatusOr<TensorType> Emitter::TypeOf(const Expr& x) const {
  if (!x.ok()) return x.status();
  return builder_.type(*x);
}

Expr Emitter::Add(Operation operation, Exprs inputs) const {
  ABSL_ASSIGN_OR_RETURN(Values values, Collect(inputs));
  return builder_.Add(std::move(operation), std::move(values));
}

Expr Emitter::Reshape(const Expr& x, Dims shape) const {
  return x.ok() ? builder_.Reshape(*x, std::move(shape)) : x;
}

Expr Emitter::Literal(Scalar value, DType dtype) const {
  ABSL_ASSIGN_OR_RETURN(Constant constant, Constant::Of(value, dtype));
  return builder_.AddConstant(std::move(constant));
}

Expr Emitter::Map(ElementOp op, Exprs operands) const {
  Instruction instruction{op};
  for (int i = 0; i < std::ssize(operands); ++i) {
    instruction.operands.push_back(i);
  }
  return Add(ElementwiseSpec{{std::move(instruction)}}, operands);
}

Expr Emitter::Cast(const Expr& x, DType to) const {
  if (!x.ok() || builder_.type(*x).dtype == to) return x;
  return Add(ElementwiseSpec{{{ElementOp::kCast, {0}, to}}}, {x});
}

Expr Emitter::MapWith(ElementOp op, const Expr& x, Scalar number) const {
  return x.ok() ? Map(op, {x, Literal(number, builder_.type(*x).dtype)}) : x;
}

absl::StatusOr<Dims> Emitter::Ints(std::string_view field,
                                   const Expr& x) const {
  ABSL_ASSIGN_OR_RETURN(const Constant list, List(field, x));
  const DType dtype = list.type().dtype;
  if (!IsSignedInteger(dtype)) {
    return Invalid(field, ": expected signed integers, not ", dtype);
  }
  Dims ints(list.type().elements());
  for (size_t i = 0; i < ints.size(); ++i) ints[i] = std::get<int64_t>(list[i]);
  return ints;
}

absl::StatusOr<std::vector<double>> Emitter::Reals(std::string_view field,
                                                   const Expr& x) const {
  ABSL_ASSIGN_OR_RETURN(const Constant list, List(field, x));
  std::vector<double> reals(list.type().elements());
  for (size_t i = 0; i < reals.size(); ++i) reals[i] = ToDouble(list[i]);
  return reals;
}

absl::StatusOr<int64_t> Emitter::OneInt(std::string_view field,
                                        const Expr& x) const {
  ABSL_ASSIGN_OR_RETURN(const Dims ints, Ints(field, x));
  ABSL_RETURN_IF_ERROR(CheckLength(field, ints.size(), 1));
  return ints[0];
}

absl::StatusOr<Scalar> Emitter::OneScalar(std::string_view field,
                                          const Expr& x) const {
  ABSL_ASSIGN_OR_RETURN(const Constant list, List(field, x));
  ABSL_RETURN_IF_ERROR(CheckLength(field, list.type().elements(), 1));
  return list[0];
}

absl::StatusOr<Constant> Emitter::List(std::string_view field,
                                       const Expr& x) const {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOf(x));
  if (type.elements() > kMaxListLength) {
    return Invalid(field, ": ", ToString(type), " has over ", kMaxListLength,
                   " entries");
  }
  ABSL_ASSIGN_OR_RETURN(Constant list, builder_.Evaluate(*x),
                        _.SetPrepend() << field << ".");
  return list;
}

absl::StatusOr<Values> Collect(Exprs exprs) {
  Values values;
  for (const Expr& expr : exprs) {
    if (!expr.ok()) return expr.status();
    values.push_back(*expr);
  }
  return values;
}

absl::Status CheckLength(std::string_view field, size_t length,
                         size_t expected) {
  if (length == expected) return absl::OkStatus();
  return Invalid(field, ": has ", length, length == 1 ? " entry" : " entries",
                 " but needs ", expected);
}

absl::StatusOr<Dims> ResolveAxes(std::string_view field, DimsView axes,
                                 int rank) {
  Dims resolved;
  for (const int64_t given : axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(field, given, rank));
    if (std::ranges::count(resolved, axis) > 0) {
      return Invalid(field, ": ", ToString(axes), " repeats axis ", axis);
    }
    resolved.push_back(axis);
  }
  return resolved;
}

Dims Sequence(int64_t begin, int64_t end) {
  Dims numbers;
  for (int64_t i = begin; i < end; ++i) numbers.push_back(i);
  return numbers;
}

}  // namespace tensord::formats
