// Where one graph leaves off and the next goes on.
//
// Every shape in a graph is known before it runs. So where a shape depends on
// what is computed, as that of the boxes over a threshold does, a model is cut
// into segments. One segment computes a count, and the graph of the next is
// built for that count.

#ifndef TENSORD_SERVER_GRAPH_IR_CUT_H_
#define TENSORD_SERVER_GRAPH_IR_CUT_H_

#include <vector>

namespace tensord {

// A tensor that outlives its segment, as an input of the next.
struct CarriedTensor {
  int id;  // The model's own number for it.

  // Whether the next graph is built for its elements, and not only its type.
  bool is_shape_input;
};

// In the order of the ids. It is empty before the first segment and after the
// last. A segment's outputs are those of the cut after it, less any that were
// in the cut before it too: they stay where they are.
using Cut = std::vector<CarriedTensor>;

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_CUT_H_
