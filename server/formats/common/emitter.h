// Adds operations to a graph in the form of nested expressions.

#ifndef TENSORD_SERVER_FORMATS_COMMON_EMITTER_H_
#define TENSORD_SERVER_FORMATS_COMMON_EMITTER_H_

#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/elementwise/elementwise.h"
#include "server/graph/ir/builder.h"

namespace tensord::formats {

// A value, or why there is none. Whatever takes one hands its error on, so a
// formula is checked once, at its end.
using Expr = absl::StatusOr<Value>;
using Exprs = std::initializer_list<Expr>;

// Of any list of amounts, axes or lengths.
inline constexpr int64_t kMaxListLength = 4096;

class Emitter {
 public:
  explicit Emitter(GraphBuilder& builder) : builder_(builder) {}

  GraphBuilder& builder() const { return builder_; }
  absl::StatusOr<TensorType> TypeOf(const Expr& x) const;

  // An INT64 vector.
  Expr ShapeOf(const Expr& x) const;

  Expr Add(Operation operation, Exprs inputs) const;
  Expr Reshape(const Expr& x, Dims shape) const;

  // A tensor of rank 0. Fails unless `value` fits `dtype`.
  Expr Literal(Scalar value, DType dtype) const;
  Expr Int64(int64_t value) const { return Literal(value, DType::kInt64); }

  // See ElementOp for the rules.
  Expr Map(ElementOp op, Exprs operands) const;
  Expr Cast(const Expr& x, DType to) const;

  // `op` of `x` and a number, which takes the type of `x`.
  Expr MapWith(ElementOp op, const Expr& x, Scalar number) const;

  // The elements of a short tensor, which the graph then depends on. Errors
  // start with `field`.
  absl::StatusOr<Dims> Ints(std::string_view field, const Expr& x) const;
  absl::StatusOr<std::vector<double>> Reals(std::string_view field,
                                            const Expr& x) const;

  // The same for a tensor of exactly one element.
  absl::StatusOr<int64_t> OneInt(std::string_view field, const Expr& x) const;
  absl::StatusOr<Scalar> OneScalar(std::string_view field, const Expr& x) const;

 private:
  absl::StatusOr<Constant> List(std::string_view field, const Expr& x) const;

  GraphBuilder& builder_;
};

// The values, or the first error.
absl::StatusOr<Values> Collect(Exprs exprs);

// Checks that the list `field` has `expected` entries.
absl::Status CheckLength(std::string_view field, size_t length,
                         size_t expected);

// Counts negative axes from the last, and refuses repeats.
absl::StatusOr<Dims> ResolveAxes(std::string_view field, DimsView axes,
                                 int rank);

// begin, begin + 1, ... up to but without `end`.
Dims Sequence(int64_t begin, int64_t end);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_EMITTER_H_
