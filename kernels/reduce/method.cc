#include "kernels/reduce/method.h"

#include <optional>
#include <utility>

namespace tensord::reduce {

Method Method::Continued(DType partial) const {
  return {Chain(partial).Cast(totals.result), totals, totals};
}

Method SumMethod(Chain prepare, Term term, DType lane, DType total) {
  std::optional<Loops> loops = FindSumLoops(term, prepare.output(), lane);
  if (!loops) loops = FindSumLoops(term, prepare.Cast(lane).output(), lane);
  if (!loops) {
    prepare.Then(term == Term::kSquare ? StepKind::kSquare : StepKind::kAbs);
    loops = FindSumLoops(Term::kValue, lane, lane);
  }
  return {std::move(prepare), *loops,
          *FindSumLoops(Term::kValue, total, total)};
}

Method ProductMethod(Chain prepare, DType lane) {
  prepare.Cast(lane);
  const Loops loops = ProductLoops(lane);
  return {std::move(prepare), loops, loops};
}

Method KeyMethod(Chain prepare, const KeyCode& code) {
  const DType key = KeyType(prepare.output());
  return {std::move(prepare), KeyLoops(key, code.is_float),
          KeyLoops(key, false), code};
}

}  // namespace tensord::reduce
