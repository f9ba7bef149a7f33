#include "server/graph/axes.h"

namespace tensord {
namespace {

int64_t FromFront(int64_t axis, int rank) {
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

Dims Permutation(const TransposeSpec& spec, int rank) {
  Dims perm(rank);
  for (int i = 0; i < rank; ++i) {
    perm[i] = spec.perm.empty() ? rank - 1 - i : FromFront(spec.perm[i], rank);
  }
  return perm;
}

std::bitset<kMaxRank> ReducedAxes(const ReduceSpec& spec, int rank) {
  if (spec.axes.empty() && !spec.noop_with_empty_axes) return (1u << rank) - 1;
  std::bitset<kMaxRank> reduced;
  for (const int64_t axis : spec.axes) reduced.set(FromFront(axis, rank));
  return reduced;
}

PadSpec OnEveryAxis(const PadSpec& spec, int rank) {
  const auto spread = [&](DimsView amounts) {
    Dims all(rank, 0);
    for (int i = 0; i < std::ssize(amounts); ++i) {
      all[spec.axes.empty() ? i : FromFront(spec.axes[i], rank)] = amounts[i];
    }
    return all;
  };
  PadSpec whole = spec;
  whole.axes.clear();
  whole.begin = spread(spec.begin);
  whole.end = spread(spec.end);
  return whole;
}

}  // namespace tensord
