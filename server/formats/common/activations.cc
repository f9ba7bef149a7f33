#include "server/formats/common/activations.h"

namespace tensord::formats {

Expr Elu(const Emitter& emit, const Expr& x, double alpha, double width) {
  using enum ElementOp;
  Expr curve =
      emit.Map(kExpm1, {width == 1 ? x : emit.MapWith(kDiv, x, width)});
  if (alpha != 1) curve = emit.MapWith(kMul, curve, alpha);
  return emit.Map(kSelect, {emit.MapWith(kLess, x, 0.0), curve, x});
}

Expr Swish(const Emitter& emit, const Expr& x, double alpha) {
  using enum ElementOp;
  if (alpha == 1) return emit.Map(kSilu, {x});
  return emit.Map(kMul,
                  {x, emit.Map(kSigmoid, {emit.MapWith(kMul, x, alpha)})});
}

}  // namespace tensord::formats
