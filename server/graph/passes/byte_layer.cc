#include "server/graph/passes/byte_layer.h"

#include <utility>

#include "kernels/copy/view.h"
#include "kernels/matmul/pack.h"
#include "server/graph/passes/byte_factor.h"
#include "server/graph/passes/formula.h"

namespace tensord {
namespace {

// No sum of so many products overflows 32 bits.
constexpr int64_t kMaxByteDepth = 32768;

// The factor's bytes as `dtype`: those of the other sign are moved by 128.
Value StoredAs(const ByteFactor& factor, DType dtype, Rewriter& graph) {
  const DType from = graph.type(factor.stored).dtype;
  if (from == dtype) return factor.stored;
  const Value half =
      AddNumber(int64_t{from == DType::kInt8 ? -128 : 128}, from, graph);
  return AddCast(AddMap(ElementOp::kAdd, {factor.stored, half}, graph), dtype,
                 graph);
}

Value AsVector(Value parameter, Rewriter& graph) {
  return AddReshape(parameter, {graph.type(parameter).elements()}, graph);
}

// The zero points that go with StoredAs(), as a vector of INT32.
Value ZeroPointAs(const ByteFactor& factor, DType dtype, Rewriter& graph) {
  const int64_t shift = graph.type(factor.stored).dtype == dtype ? 0
                        : dtype == DType::kUint8                 ? 128
                                                                 : -128;
  if (const std::optional<double> known =
          factor.zero_point ? NumberOf(*factor.zero_point, graph) : 0) {
    return AddNumber(static_cast<int64_t>(*known) + shift, DType::kInt32,
                     graph);
  }
  return AddMap(
      ElementOp::kAdd,
      {AddCast(AsVector(*factor.zero_point, graph), DType::kInt32, graph),
       AddNumber(shift, DType::kInt32, graph)},
      graph);
}

Value AddPadding(Value zero_point, Rewriter& graph) {
  const std::optional<double> known = NumberOf(zero_point, graph);
  return AddReshape(
      known ? AddNumber(static_cast<int64_t>(*known), DType::kUint8, graph)
            : AddCast(zero_point, DType::kUint8, graph),
      {1, 1}, graph);
}

Value AddOnes(DType dtype, const Dims& shape, Rewriter& graph) {
  return graph.AddOnWeights(ViewSpec{shape, Dims(shape.size(), 0)},
                            {AddNumber(int64_t{1}, dtype, graph)});
}

// From the packed filter, so that its plain form has no other reader.
Value SumWeights(const LinearSpec& layer, Value packed, Rewriter& graph) {
  const int64_t groups = layer.conv.groups, columns = layer.filter.back();
  const int64_t depth = Product(layer.filter) / columns;
  return graph.AddOnWeights(
      LinearSpec{.conv = {{1}, {1}, {0}, {0}, groups},
                 .filter = {1, depth, columns},
                 .shape = {columns}},
      {AddOnes(DType::kUint8, {1, 1, groups * depth}, graph), packed,
       AddOnes(DType::kUint8, {1, 1}, graph)});
}

Value SumPatches(LinearSpec layer, Value input, Value padding,
                 Rewriter& graph) {
  layer.filter.back() = layer.shape.back() = 1;
  const Value ones = AddOnes(DType::kInt8, layer.filter, graph);
  return graph.Add(layer, {input, AddPacked(layer, ones, graph), padding});
}

}  // namespace

std::optional<Value> AddByteLayer(const LinearSpec& layer, Value input,
                                  Value filter, Rewriter& graph) {
  using enum ElementOp;
  const DType dtype = graph.type(input).dtype;
  const int64_t depth = Product(layer.filter) / layer.filter.back();
  const std::optional<ByteFactor> x = FindByteFactor(input, graph);
  const std::optional<ByteFactor> w =
      x ? FindByteFactor(filter, graph) : std::nullopt;
  const auto varies = [&](std::optional<Value> parameter) {
    return parameter && graph.type(*parameter).elements() > 1;
  };
  if (!w || varies(x->zero_point) || varies(x->scale) ||
      (!w->symmetric && layer.conv.groups > 1) ||
      (dtype == DType::kFloat32 && depth > kMaxByteDepth)) {
    return std::nullopt;
  }
  const auto map = [&](ElementOp op, Value a, Value b) {
    return AddMap(op, {a, b}, graph);
  };
  const Value bytes = StoredAs(*x, DType::kUint8, graph);
  const Value zero = ZeroPointAs(*x, DType::kUint8, graph);
  const Value padding = AddPadding(zero, graph);
  const Value packed =
      AddPacked(layer, StoredAs(*w, DType::kInt8, graph), graph);
  Value sums = graph.Add(layer, {bytes, packed, padding});
  if (NumberOf(zero, graph) != 0) {
    sums = map(kSub, sums, map(kMul, SumWeights(layer, packed, graph), zero));
  }
  if (!w->symmetric) {
    const Value centred =
        map(kSub, SumPatches(layer, bytes, padding, graph),
            map(kMul, zero, AddNumber(depth, DType::kInt32, graph)));
    sums = map(kSub, sums,
               map(kMul, centred, ZeroPointAs(*w, DType::kInt8, graph)));
  }
  sums = AddCast(sums, dtype, graph);
  std::optional<Value> scale;
  for (const std::optional<Value>& part : {w->scale, x->scale}) {
    if (!part) continue;
    const Value vector = AsVector(*part, graph);
    scale = scale ? map(kMul, *scale, vector) : vector;
  }
  return scale ? map(kMul, sums, *scale) : sums;
}

Value AddPacked(const LinearSpec& layer, Value filter, Rewriter& graph) {
  const int64_t groups = layer.conv.groups;
  return graph.AddOnWeights(
      PackSpec{groups, PanelWidth(layer.filter.back() / groups)}, {filter});
}

}  // namespace tensord
