// A block of a tensor's elements.

#ifndef TENSORD_KERNELS_CORE_BOX_H_
#define TENSORD_KERNELS_CORE_BOX_H_

#include <cstdint>

#include "kernels/core/shape.h"

namespace tensord {

struct Box {
  Dims whole;  // The tensor's shape.
  Dims begin;
  Dims shape;

  static Box All(const Dims& whole) {
    return {whole, Dims(whole.size(), 0), whole};
  }

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return Product(shape); }
  int64_t end(int axis) const { return begin[axis] + shape[axis]; }
  bool Cuts(int axis) const { return shape[axis] != whole[axis]; }

  void Set(int axis, int64_t from, int64_t to) {
    begin[axis] = from;
    shape[axis] = to - from;
  }

  // Takes the range that `other` has on an axis of the same length.
  void Follow(int axis, const Box& other, int other_axis) {
    Set(axis, other.begin[other_axis], other.end(other_axis));
  }

  // Where the first element lies in the tensor.
  int64_t offset() const {
    int64_t offset = 0;
    for (int axis = 0; axis < rank(); ++axis) {
      offset = offset * whole[axis] + begin[axis];
    }
    return offset;
  }

  // The elements lie in runs of this many adjacent ones.
  int64_t run() const {
    int64_t run = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      run *= shape[axis];
      if (Cuts(axis)) break;
    }
    return run;
  }

  bool contiguous() const { return run() == elements(); }
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_BOX_H_
