// The axes that specs name, with defaults filled in and none negative. Each
// spec must be valid for `rank`.

#ifndef TENSORD_SERVER_GRAPH_AXES_H_
#define TENSORD_SERVER_GRAPH_AXES_H_

#include <bitset>

#include "kernels/pad/pad.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"

namespace tensord {

Dims Permutation(const TransposeSpec& spec, int rank);

std::bitset<kMaxRank> ReducedAxes(const ReduceSpec& spec, int rank);

// The same pad, with a `begin` and an `end` for every axis.
PadSpec OnEveryAxis(const PadSpec& spec, int rank);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_AXES_H_
