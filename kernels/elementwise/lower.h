// Turns instructions into calls of the loops that exist.

#ifndef TENSORD_KERNELS_ELEMENTWISE_LOWER_H_
#define TENSORD_KERNELS_ELEMENTWISE_LOWER_H_

#include <array>
#include <vector>

#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/loops.h"

namespace tensord::elementwise {

struct LoopCall {
  Loop loop;                    // Null for an input.
  std::array<int, 3> operands;  // Earlier calls, as the loop takes them.
  int width;                    // Of an element of the result.
  AxisSet axes;                 // That the result varies along.
};

// The first entries stand for the inputs. The last gives the output, and has
// every axis. An operation with no loop for its type gets casts around it.
std::vector<LoopCall> Lower(const ElementwiseSpec& spec, TensorTypes inputs,
                            const Broadcast& broadcast);

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_LOWER_H_
