// What the operators for attention have in common. They are written as plain
// products and a softmax, which the planner joins again.

#ifndef TENSORD_SERVER_FORMATS_ONNX_ATTENTION_H_
#define TENSORD_SERVER_FORMATS_ONNX_ATTENTION_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/formats/common/products.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

// Attention, a step at a time, so that an operator can put its own in between.
class Heads {
 public:
  // All are [batch, heads, tokens, depth]. Several heads of `query` may share
  // one of the others.
  static absl::StatusOr<Heads> Create(const NodeContext& context,
                                      const Expr& query, const Expr& key,
                                      const Expr& value);

  // Of the scores: [batch, heads, queries, keys].
  const Dims& shape() const { return shape_; }

  // Times the attribute "scale", which if 0 is 1 / sqrt(depth). They are
  // FLOAT32, or FLOAT64 if the query is.
  Expr Scores() const;

  // INT64 positions, which broadcast against the scores.
  Expr QueryPositions() const;
  Expr KeyPositions() const;

  // Adds to what the scores will be biased by. Errors start with `field`.
  absl::Status AddBias(std::string_view field, const Expr& bias);

  // The same with 0 where `allowed` is true, and elsewhere `penalty`.
  absl::Status AddMask(std::string_view field, const Expr& allowed,
                       double penalty);

  Expr Biased(const Expr& scores) const;

  // `x`, with zeros for each query whose every key has a bias of -infinity.
  Expr ZeroMaskedRows(const Expr& x) const;

  // The values, weighted. The result has the query's type.
  Expr Mix(const Expr& weights) const;

 private:
  explicit Heads(const NodeContext& context) : context_(&context) {}

  const NodeContext* context_;
  Expr query_, key_, value_;
  DType given_ = DType::kFloat32;
  DType wide_ = DType::kFloat32;
  int64_t depth_ = 0;
  Dims shape_;
  std::optional<Value> bias_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_ATTENTION_H_
