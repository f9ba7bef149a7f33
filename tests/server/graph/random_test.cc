// Seeded random graphs give the same results fused and unfused.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/copy/concat.h"
#include "kernels/copy/view.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/resize/resize.h"
#include "kernels/softmax/softmax.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/passes/fuse.h"
#include "server/graph/passes/simplify.h"
#include "server/graph/passes/tiled.h"
#include "tests/server/graph/graphs.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ElementOp;

// Graphs of integers are exact. Those of floats have no operation that could
// turn a difference in rounding into a large one.
class Generator {
 public:
  Generator(Rng& rng, int64_t elements) : rng_(rng), elements_(elements) {
    g_.builder = GraphBuilder({.max_tensor_bytes = 32 * elements});
  }

  Graph Make() {
    Dims shape(Pick(1, 4), 1);
    while (Product(shape) * 3 < elements_) {
      int64_t& length = shape[Pick(0, std::ssize(shape) - 1)];
      length = length * Pick(2, 3) - Pick(0, 1);
    }
    const DType dtype = OneOf(rng_, {kFloat32, kFloat32, kUint8, kInt16});
    Values values = {g_.Input(dtype, shape)};
    for (const int64_t count = Pick(3, 8); values.size() < count;) {
      const auto any = [&] { return values[Pick(0, values.size() - 1)]; };
      const Value from = Pick(0, 9) == 0 ? any() : values.back();
      const absl::StatusOr<Value> next = Step(from, any());
      if (next.ok()) values.push_back(*next);
    }
    Values outputs = {values.back()};
    if (Pick(0, 4) == 0) outputs.push_back(values[Pick(0, values.size() - 1)]);
    return g_.Finish(outputs);
  }

 private:
  int64_t Pick(int64_t low, int64_t high) { return Uniform(rng_, low, high); }

  template <typename Enum>
  Enum UpTo(Enum last) {
    return static_cast<Enum>(Pick(0, static_cast<int>(last)));
  }

  Dims List(int count, int64_t low, int64_t high) {
    Dims list(std::max(count, 0));
    for (int64_t& value : list) value = Pick(low, high);
    return list;
  }

  // Many are invalid, and the builder refuses those.
  absl::StatusOr<Value> Step(Value x, Value other) {
    const TensorType type = g_.builder.type(x);
    const int64_t axis = Pick(-type.rank(), std::max(type.rank() - 1, 0));
    GraphBuilder& b = g_.builder;
    switch (Pick(0, 13)) {
      case 0:
      case 1:
        return b.Add(Transpose(type), {x});
      case 2:
      case 3:
        return b.Add(Pad(type), {x});
      case 4:
      case 5:
        return b.Add(Pool(type), {x});
      case 6:
        return b.Add(Reduce(type, axis), {x});
      case 7:
        return b.Add(Resize(type), {x});
      case 8:
        return b.Add(View(type), {x});
      case 9:
        return b.Reshape(x, Regroup(type.shape));
      case 10:
        if (Pick(0, 1) == 0) return b.Add(SoftmaxSpec{axis}, {x});
        return b.Add(ConcatSpec{axis}, {x, other});
      case 11: {
        const DType to = IsFloat(type.dtype) || Pick(0, 1) ? kFloat32 : kInt16;
        return b.Add(ElementwiseSpec{{{kCast, {0}, to}}}, {x});
      }
      default: {
        Dims shape = type.shape;
        for (int64_t& length : shape) {
          length = OneOf<int64_t>(rng_, {1, length});
        }
        if (!shape.empty() && Pick(0, 1) == 0) shape.erase(shape.begin());
        if (Pick(0, 2) > 0) other = g_.Input(type.dtype, shape);
        const ElementOp op = OneOf(rng_, {kAdd, kSub, kMul, kMax});
        return b.Add(ElementwiseSpec{{{op, {0, 1}}}}, {x, other});
      }
    }
  }

  TransposeSpec Transpose(const TensorType& type) {
    Dims perm(type.rank());
    std::iota(perm.begin(), perm.end(), 0);
    std::ranges::shuffle(perm, rng_);
    return {perm};
  }

  PadSpec Pad(const TensorType& type) {
    const int64_t least = OneOf(rng_, {0, 0, -2}),
                  most = OneOf(rng_, {1, 2, 9});
    PadSpec pad{List(type.rank(), least, most), List(type.rank(), least, most)};
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (Pick(0, 3) > axis) pad.begin[axis] = pad.end[axis] = 0;
    }
    if (Pick(0, 1) == 0) pad.mode = UpTo(PadMode::kWrap);
    pad.value = OneOf(rng_, {0.0, 0.0, 1.0});
    pad.repeat_mirror = true;
    return pad;
  }

  PoolSpec Pool(const TensorType& type) {
    const int count = type.rank() - 2;
    PoolSpec pool{
        UpTo(IsFloat(type.dtype) ? PoolKind::kRms : PoolKind::kArgMax),
        UpTo(PoolLayout::kChannelsLast), List(count, 1, 3), List(count, 1, 3),
        List(count, 1, Pick(1, 2))};
    if (Pick(0, 1) == 0) {
      pool.padding = UpTo(PoolPadding::kSameLower);
    } else {
      pool.pads_begin = List(count, 0, 1);
      pool.pads_end = List(count, 0, 1);
    }
    pool.ceil_mode = Pick(0, 3) == 0;
    pool.count_padding = Pick(0, 2) == 0;
    return pool;
  }

  ReduceSpec Reduce(const TensorType& type, int64_t axis) {
    using enum ReduceKind;
    ReduceSpec reduce{OneOf(rng_, {kSum, kMean, ReduceKind::kMax,
                                   IsFloat(type.dtype) ? kL2 : kArgMin}),
                      {axis},
                      Pick(0, 1) == 0};
    if (Pick(0, 3) == 0) reduce.axes.push_back(Pick(0, 3));
    return reduce;
  }

  ResizeSpec Resize(const TensorType& type) {
    ResizeSpec resize{type.shape};
    for (int64_t& length : resize.shape) {
      if (Pick(0, 1) == 0) length = Pick(length / 3 + 1, length + 2);
    }
    if (IsFloat(type.dtype)) resize.mode = ResizeMode::kLinear;
    resize.coordinates = UpTo(ResizeCoordinates::kHalfPixelForNearest);
    return resize;
  }

  // Slices, reverses and broadcasts.
  ViewSpec View(const TensorType& type) {
    ViewSpec view{type.shape, DenseStrides(type.shape)};
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (Pick(0, 2) > 0) continue;
      const int64_t step = Pick(-1, 2);
      if (step < 0) view.offset += (view.shape[axis] - 1) * view.strides[axis];
      if (step > 0) view.shape[axis] = (view.shape[axis] + 1) / 2;
      view.strides[axis] *= step;
    }
    return view;
  }

  // Joins two axes, then splits one.
  Dims Regroup(Dims shape) {
    if (shape.empty()) return {1};
    if (const int64_t axis = Pick(0, shape.size() - 1); axis > 0) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    }
    const int64_t axis = Pick(0, shape.size() - 1);
    const int64_t factor = std::gcd(shape[axis], Pick(1, 12));
    shape[axis] /= factor;
    shape.insert(shape.begin() + axis + Pick(0, 1), factor);
    return shape;
  }

  Rng& rng_;
  int64_t elements_;
  TestGraph g_;
};

bool HasTiles(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.operation.As<TiledSpec>() != nullptr;
  });
}

void ExpectAlike(const TestTensors& got, const TestTensors& want,
                 double tolerance) {
  for (size_t i = 0; i < want.size(); ++i) {
    ASSERT_EQ(got[i].type(), want[i].type());
    double largest = 1;
    for (const double x : want[i].values()) {
      largest = std::max(largest, std::abs(x));
    }
    const bool rounds = IsFloat(want[i].type().dtype);
    EXPECT_TRUE(Close(got[i], want[i], 0, rounds ? tolerance * largest : 0));
  }
}

// Tiles of a few elements make small graphs meet every kind of edge.
TEST(RandomGraphs, AgreeInTinyTiles) {
  constexpr int kGraphs = 3000;
  int tiled = 0;
  for (int seed = 0; seed < kGraphs && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Graph graph = Generator(rng, 600).Make();
    const TestTensors inputs = RandomInputs(graph, rng);
    const Graph fused = Fuse(Simplify(graph), {Uniform(rng, 16, 200), 1});
    tiled += HasTiles(fused);
    ExpectAlike(RunAsItIs(fused, inputs), RunAsItIs(graph, inputs), 1e-6);
  }
  EXPECT_GT(tiled, kGraphs / 3);
}

TEST(RandomGraphs, AgreeAtFullSizeOnAnyNumberOfThreads) {
  constexpr int kGraphs = 12;
  for (int seed = 0, tiled = 0; tiled < kGraphs && !HasFailure(); ++seed) {
    ASSERT_LT(seed, 20 * kGraphs) << "few graphs are tiled";
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Graph graph = Generator(rng, 400'000).Make();
    if (!HasTiles(Fuse(Simplify(graph)))) continue;
    const Plan shared = PlanOf(graph, {.threads = 3});
    if (std::ranges::none_of(shared.stages(), &Plan::Stage::splits)) continue;
    ++tiled;
    const TestTensors inputs = RandomInputs(graph, rng);
    const TestTensors alone = RunPlan(PlanOf(graph, {}), inputs);
    const TestTensors split = RunPlan(shared, inputs, 3);
    ExpectAlike(alone, RunAsItIs(graph, inputs), 1e-4);
    for (size_t i = 0; i < alone.size(); ++i) {
      EXPECT_TRUE(SameBits(split[i], alone[i]));
    }
  }
}

}  // namespace
}  // namespace tensord::test
