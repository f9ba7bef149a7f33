#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "base/status.h"
#include "kernels/attention/weigh.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/matmul/pack.h"

namespace tensord {

namespace attention {
namespace {

using matmul::GemmShape;

constexpr int64_t kBlockQueries = 48;

// Bounds a block's scores, and the multiply-adds of a task.
constexpr int64_t kMaxBlockScores = 1 << 20;

// A dense matrix of `columns`, into the panels that `product` reads.
void Pack(const float* matrix, int64_t columns, const GemmShape& product,
          float* panels) {
  const int64_t width = product.b_stride;
  for (int64_t row = 0; row < product.depth; ++row) {
    for (int64_t column = 0; column < product.columns; column += 16) {
      const float* in = matrix + row * columns + column;
      float* out = panels + column / width * product.panel_size() +
                   row * width + column % width;
      if (column + 16 <= columns) {
        std::memcpy(out, in, 16 * sizeof(float));
      } else {
        std::fill(std::copy_n(in, columns - column, out), out + 16, 0.0f);
      }
    }
  }
}

int64_t PackedSize(const GemmShape& product) {
  return CeilDiv(product.columns, product.b_stride) * product.panel_size();
}

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const AttentionSpec& spec, TensorTypes inputs, int threads)
      : Kernel("simd:attention"),
        spec_(spec),
        shape_(inputs[0].shape),
        queries_(shape_.end()[-2]),
        count_(inputs[1].shape.back()),
        heads_(Product(shape_) / (queries_ * shape_.back())) {
    const int64_t depth = shape_.back(), width = inputs[2].shape.back();
    const int64_t most =
        std::clamp<int64_t>(kMaxBlockScores / count_, 1, kBlockQueries);
    block_ = std::min(
        queries_,
        RoundUp(CeilDiv(queries_, CeilDiv(queries_, most)), most < 6 ? 1 : 6));
    blocks_ = CeilDiv(queries_, block_);
    const int64_t stride = RoundUp(count_, VectorLanes());
    score_ = {DType::kFloat32,    block_, depth, stride, depth,
              PanelWidth(stride), true};
    mix_ = {DType::kFloat32,   block_, count_, width, stride,
            PanelWidth(width), true};
    threads_ = std::min<int64_t>(threads, heads_ * blocks_);
    thread_bytes_ =
        sizeof(Header) +
        4 * (PackedSize(score_) + PackedSize(mix_) +
             RoundUp(block_ * stride, 16) + 2 * RoundUp(stride, 16));
    if (inputs.size() < 4) return;
    Dims bias = inputs[3].shape;
    bias.insert(bias.begin(), shape_.size() - bias.size(), 1);
    bias_strides_ = DenseStrides(bias);
    for (size_t axis = 0; axis < bias.size(); ++axis) {
      if (bias[axis] == 1) bias_strides_[axis] = 0;
    }
  }

  int64_t scratch_bytes() const override { return threads_ * thread_bytes_; }

  void Run(const KernelArgs& args) const override {
    const auto header = [&](int64_t thread) {
      return reinterpret_cast<Header*>(args.scratch + thread * thread_bytes_);
    };
    for (int64_t thread = 0; thread < threads_; ++thread) *header(thread) = {};
    args.pool.ParallelFor(heads_ * blocks_, [&](int64_t index, int thread) {
      RunBlock(args, index / blocks_, index % blocks_ * block_,
               *header(thread));
    });
  }

 private:
  // Starts a thread's scratch memory.
  struct alignas(64) Header {
    int64_t head = -1;  // Whose keys and values follow.
    float sums[kBlockQueries];
  };

  void RunBlock(const KernelArgs& args, int64_t head, int64_t first,
                Header& header) const {
    auto* keys = reinterpret_cast<float*>(&header + 1);
    float* values = keys + PackedSize(score_);
    float* spare = values + PackedSize(mix_);
    float* scores = spare + RoundUp(count_, 16);
    const int64_t depth = score_.depth, width = mix_.columns;
    if (std::exchange(header.head, head) != head) {
      Pack(args.input<float>(1) + head * depth * count_, count_, score_, keys);
      Pack(args.input<float>(2) + head * count_ * width, width, mix_, values);
    }
    GemmShape score = score_, mix = mix_;
    const int64_t rows = score.rows = mix.rows =
        std::min(block_, queries_ - first);
    const int64_t row = head * queries_ + first;
    matmul::Multiply(score, args.input<float>(0) + row * depth, keys,
                     {scores, score.columns});
    for (int64_t i = 0; i < rows; ++i) {
      header.sums[i] =
          WeighQuery(args, row + i, scores + i * score.columns, spare);
    }
    float* out = args.output<float>() + row * width;
    matmul::Multiply(mix, scores, values, {out, width});
    for (int64_t i = 0; i < rows; ++i) {
      ScaleRow(out + i * width, width, 1 / header.sums[i]);
    }
  }

  // `row` counts the queries of all heads. Returns the sum of the weights.
  float WeighQuery(const KernelArgs& args, int64_t row, float* scores,
                   float* spare) const {
    const float* bias = nullptr;
    if (!bias_strides_.empty()) {
      bias = args.input<float>(3);
      for (size_t axis = shape_.size() - 1; axis-- > 0; row /= shape_[axis]) {
        bias += row % shape_[axis] * bias_strides_[axis];
      }
      if (bias_strides_.back() == 0) {
        std::fill_n(spare, count_, *bias);
        bias = spare;
      }
    }
    const float sum = Weigh(scores, count_, spec_.scale, bias,
                            spec_.masks ? AttentionSpec::kLow : -HUGE_VALF);
    if (!spec_.zero_nan || !std::isnan(sum)) return sum;
    std::fill_n(scores, count_, 0.0f);
    return 1;
  }

  AttentionSpec spec_;
  Dims shape_;  // Of the query.
  int64_t queries_;
  int64_t count_;
  int64_t heads_;
  int64_t block_;  // In queries.
  int64_t blocks_;
  GemmShape score_;
  GemmShape mix_;
  Dims bias_strides_;
  int64_t threads_;
  int64_t thread_bytes_;
};

}  // namespace
}  // namespace attention

absl::StatusOr<InferredTypes> InferTypes(const AttentionSpec&,
                                         TensorTypes inputs) {
  const auto suits = [&](const TensorType& type) {
    return type.dtype == DType::kFloat32 && type.elements() > 0;
  };
  if (inputs.size() < 3 || inputs.size() > 4 || inputs[0].rank() < 2 ||
      inputs[1].rank() < 2 || inputs[2].rank() < 2 ||
      !std::ranges::all_of(inputs, suits)) {
    return Invalid("inputs: attention takes FLOAT32 matrices, none empty");
  }
  const int64_t depth = inputs[0].shape.back(), count = inputs[1].shape.back();
  const int64_t width = inputs[2].shape.back();
  const int64_t queries = inputs[0].shape.end()[-2];
  const auto matrices = [&](int64_t rows, int64_t columns) {
    TensorType type{DType::kFloat32, inputs[0].shape};
    type.shape.end()[-2] = rows;
    type.shape.back() = columns;
    return type;
  };
  const TensorType scores = matrices(queries, count);
  if (inputs[1].shape != matrices(depth, count).shape ||
      inputs[2].shape != matrices(count, width).shape ||
      (inputs.size() == 4 &&
       elementwise::BroadcastShape({scores, inputs[3]}).value_or(Dims()) !=
           scores.shape)) {
    return Invalid("inputs: they do not go with a query of ",
                   ToString(inputs[0]));
  }
  return InferredTypes{
      .outputs = {matrices(queries, width)},
      .work = scores.elements(),
      .multiply_adds = SaturatingMul(scores.elements(), depth + width)};
}

KernelPtr MakeKernel(const AttentionSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  return std::make_unique<attention::AttentionKernel>(spec, inputs,
                                                      options.threads);
}

Attributes AttributesOf(const AttentionSpec& spec) {
  const auto& [scale, zero_nan, masks] = spec;
  return Attributes()
      .Real("scale", scale)
      .Flag("zero_nan", zero_nan)
      .Flag("masks", masks);
}

}  // namespace tensord
