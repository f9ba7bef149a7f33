// Every implementation against the reference.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "kernels/copy/view.h"
#include "tests/kernels/support/moved_bits.h"

namespace tensord::test {
namespace {

using enum DType;

// The input is just what the view spans, so that reading more is a crash.
void CompareView(DType dtype, const Dims& shape, const Dims& strides,
                 Rng& rng) {
  ViewSpec view = {shape, strides};
  int64_t span = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const int64_t reach = (shape[i] - 1) * strides[i];
    span += std::abs(reach);
    view.offset -= std::min<int64_t>(reach, 0);
  }
  SCOPED_TRACE(absl::StrCat(dtype, ToString(shape), " by ", ToString(strides)));
  ExpectReferenceBits(view, {TestTensor::RandomBits({dtype, {span}}, rng)});
}

void CompareConcat(DType dtype, Dims shape, int axis, const Dims& lengths,
                   Rng& rng) {
  SCOPED_TRACE(absl::StrCat(dtype, ToString(shape), " with ", ToString(lengths),
                            " on axis ", axis));
  TestTensors inputs;
  for (const int64_t length : lengths) {
    shape[axis] = length;
    inputs.push_back(TestTensor::RandomBits({dtype, shape}, rng));
  }
  ExpectReferenceBits(ConcatSpec{axis}, inputs);
}

void CompareGather(const GatherSpec& spec, const TensorType& data,
                   int64_t picks, int64_t coordinates, Rng& rng) {
  Dims shape(data.shape.begin(), data.shape.begin() + spec.batch_dims);
  shape.insert(shape.end(), {picks, coordinates});
  TestTensor indices({OneOf(rng, {kInt32, kInt64}), shape});
  for (int64_t i = 0; i < Product(shape); ++i) {
    const int64_t length = data.shape[spec.axis + i % coordinates];
    indices.Set(i, Uniform(rng, -length, length - 1));
  }
  SCOPED_TRACE(absl::StrCat(ToString(data), " at ", ToString(shape),
                            " from axis ", spec.axis));
  ExpectReferenceBits(spec, {TestTensor::RandomBits(data, rng), indices});
}

TEST(ViewAgreement, SlicesReversalsAndBroadcasts) {
  Rng rng(1);
  for (int i = 0; i < 800; ++i) {
    const Dims shape = RandomShape(rng, Uniform(rng, 0, 5), 6000);
    Dims order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (i % 3 == 0) std::shuffle(order.begin(), order.end(), rng);
    Dims strides(shape.size());
    int64_t dense = 1;
    for (size_t k = shape.size(); k-- > 0;) {
      const auto step = OneOf<int64_t>(rng, {1, 1, 1, 1, 0, -1, 2, -3});
      strides[order[k]] = step * dense;
      if (step == 0) continue;
      dense *= shape[order[k]] * std::abs(step) + OneOf(rng, {0, 0, 0, 1});
    }
    CompareView(kEachWidth[i % 4], shape, strides, rng);
  }
}

TEST(ViewAgreement, OverlappingWindows) {
  Rng rng(2);
  for (int i = 0; i < 200; ++i) {
    const Dims shape = RandomShape(rng, Uniform(rng, 1, 4), 6000);
    Dims strides(shape.size());
    for (int64_t& stride : strides) stride = Uniform(rng, -4, 9);
    CompareView(kEachWidth[i % 4], shape, strides, rng);
  }
}

TEST(ViewAgreement, ShapesThatSplitOverThreads) {
  Rng rng(3);
  CompareView(kFloat64, {100'003}, {1}, rng);
  CompareView(kFloat64, {100'003}, {0}, rng);
  CompareView(kFloat64, {100'003}, {-1}, rng);
  CompareView(kFloat64, {30'001, 3}, {0, 1}, rng);
  CompareView(kFloat64, {301, 307}, {1, 0}, rng);
  CompareView(kFloat64, {301, 307}, {1240, 2}, rng);
}

TEST(ConcatAgreement, RandomShapes) {
  Rng rng(4);
  for (int i = 0; i < 400; ++i) {
    const Dims shape = RandomShape(rng, Uniform(rng, 1, 3), 400);
    Dims lengths(Uniform(rng, 1, i % 10 == 0 ? 20 : 4));
    const auto longest = OneOf<int64_t>(rng, {1, 3, 40});
    for (int64_t& length : lengths) length = Uniform(rng, i % 3 != 0, longest);
    CompareConcat(kEachWidth[i % 4], shape, Uniform(rng, 0, shape.size() - 1),
                  lengths, rng);
  }
}

TEST(ConcatAgreement, ShapesThatSplitOverThreads) {
  Rng rng(5);
  CompareConcat(kFloat32, {70'001, 0}, 1, {1, 1, 1}, rng);
  CompareConcat(kFloat32, {1001, 0}, 1, {100, 77}, rng);
  CompareConcat(kFloat32, {2, 0}, 1, {5, 150'000, 0, 70'001}, rng);
}

TEST(GatherAgreement, RandomShapes) {
  Rng rng(6);
  for (int i = 0; i < 400; ++i) {
    const int rank = Uniform(rng, 1, 4);
    const int64_t axis = Uniform(rng, 0, rank - 1);
    CompareGather({axis, Uniform(rng, 0, axis)},
                  {kEachWidth[i % 4], RandomShape(rng, rank, 500)},
                  OneOf(rng, {0, 1, 7, 30}), Uniform(rng, 0, rank - axis), rng);
  }
}

TEST(GatherAgreement, ShapesThatSplitOverThreads) {
  Rng rng(7);
  CompareGather({}, {kFloat32, {100, 384}}, 601, 1, rng);
  CompareGather({.axis = 1}, {kFloat64, {150, 40}}, 601, 1, rng);
}

}  // namespace
}  // namespace tensord::test
