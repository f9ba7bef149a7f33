#include "server/graph/passes/tiled.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "kernels/core/box.h"

namespace tensord {
namespace {

bool IsOnednn(const Kernel& kernel) {
  return absl::StartsWith(kernel.name(), "onednn:");
}

std::string NameFor(absl::Span<const KernelPtr> kernels) {
  for (const KernelPtr& kernel : kernels) {
    if (IsOnednn(*kernel)) return "onednn:fused";
  }
  return "simd:fused";
}

class FusedKernel final : public Kernel {
 public:
  FusedKernel(const TiledSpec& spec, std::vector<KernelPtr> kernels,
              int threads)
      : Kernel(NameFor(kernels)),
        kernels_(std::move(kernels)),
        tiles_(spec.tiles),
        buffer_bytes_(spec.buffer_bytes),
        grain_(GrainFor(spec.traffic / std::ssize(tiles_))),
        threads_(
            std::min<int64_t>(threads, CeilDiv(std::ssize(tiles_), grain_))) {
    for (const KernelPtr& kernel : kernels_) {
      thread_bytes_ = std::max(
          thread_bytes_, RoundUp(buffer_bytes_ + kernel->scratch_bytes(), 64));
    }
  }

  int64_t scratch_bytes() const override { return threads_ * thread_bytes_; }

  int64_t table_bytes() const override {
    int64_t bytes = 0;
    for (const KernelPtr& kernel : kernels_) bytes += Footprint(*kernel);
    for (const auto& launches : tiles_)
      bytes += launches.size() * sizeof(launches[0]);
    return bytes;
  }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, std::ssize(tiles_), grain_,
                   [&](int64_t begin, int64_t end, int thread) {
                     for (int64_t tile = begin; tile < end; ++tile) {
                       for (const TiledSpec::Launch& launch : tiles_[tile]) {
                         RunLaunch(launch, args,
                                   args.scratch + thread * thread_bytes_);
                       }
                     }
                   });
  }

 private:
  void RunLaunch(const TiledSpec::Launch& launch, const KernelArgs& args,
                 std::byte* buffer) const {
    std::array<const std::byte*, TiledSpec::kMaxLaunchInputs> inputs;
    size_t count = 0;
    for (const auto [memory, offset] : launch.inputs) {
      inputs[count++] =
          (memory == TiledSpec::kBuffer ? buffer : args.input(memory)) + offset;
    }
    const auto [memory, offset] = launch.output;
    std::byte* const output =
        (memory == TiledSpec::kBuffer ? buffer : args.output()) + offset;
    InlinePool inner(&args.pool);
    kernels_[launch.piece]->Run(
        {{inputs.data(), count}, {&output, 1}, buffer + buffer_bytes_, inner});
  }

  std::vector<KernelPtr> kernels_;
  std::vector<std::vector<TiledSpec::Launch>> tiles_;
  int64_t buffer_bytes_;
  int64_t grain_;
  int64_t threads_;
  int64_t thread_bytes_ = 0;
};

class Scatter final : public Kernel {
 public:
  Scatter(const Box& box, int width)
      : Kernel("simd:scatter"), run_bytes_(box.run() * width) {
    const Dims strides = DenseStrides(box.whole);
    for (int axis = 0; axis < box.rank(); ++axis) {
      if (Product(DimsView(box.shape).subspan(axis + 1)) < box.run()) break;
      lengths_.push_back(box.shape[axis]);
      strides_.push_back(strides[axis] * width);
    }
  }

  void Run(const KernelArgs& args) const override {
    Copy(0, args.input(), args.output());
  }

 private:
  // Returns the end of what it has read.
  const std::byte* Copy(size_t axis, const std::byte* in,
                        std::byte* out) const {
    if (axis == lengths_.size()) {
      std::memcpy(out, in, run_bytes_);
      return in + run_bytes_;
    }
    for (int64_t i = 0; i < lengths_[axis]; ++i) {
      in = Copy(axis + 1, in, out + i * strides_[axis]);
    }
    return in;
  }

  int64_t run_bytes_;
  Dims lengths_;  // Of the axes that runs lie along.
  Dims strides_;
};

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const TiledSpec& spec, TensorTypes) {
  InferredTypes inferred{{spec.result}, spec.traffic};
  Dims multiply_adds;
  for (const auto& [operation, inputs] : spec.pieces) {
    const InferredTypes piece = *operation.InferFor(inputs);
    inferred.table_bytes += piece.table_bytes;
    multiply_adds.push_back(piece.multiply_adds);
  }
  for (const auto& tile : spec.tiles) {
    inferred.table_bytes += tile.size() * sizeof(tile[0]);
    for (const TiledSpec::Launch& launch : tile) {
      inferred.multiply_adds =
          SaturatingAdd(inferred.multiply_adds, multiply_adds[launch.piece]);
    }
  }
  return inferred;
}

KernelPtr MakeKernel(const TiledSpec& spec, TensorTypes,
                     const KernelOptions& options) {
  std::vector<KernelPtr> kernels;
  kernels.reserve(spec.pieces.size());
  for (const auto& [operation, inputs] : spec.pieces) {
    kernels.push_back(operation.KernelFor(inputs, {options.backend}));
  }
  return std::make_unique<FusedKernel>(spec, std::move(kernels),
                                       options.threads);
}

Attributes AttributesOf(const TiledSpec& spec) {
  Attributes all;
  all.Int("tiles", std::ssize(spec.tiles));
  for (const TiledSpec::Launch& launch : spec.tiles[spec.tiles.size() / 2]) {
    all.Flag(spec.pieces[launch.piece].operation.name(), true);
  }
  return all;
}

absl::StatusOr<InferredTypes> InferTypes(const PlaceTileSpec&,
                                         TensorTypes inputs) {
  return InferredTypes{{inputs[0]}};
}

KernelPtr MakeKernel(const PlaceTileSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  Box box = Box::All(spec.whole);
  box.shape = inputs[0].shape;
  return std::make_unique<Scatter>(box, Width(inputs[0].dtype));
}

Attributes AttributesOf(const PlaceTileSpec& spec) {
  return Attributes().Ints("whole", spec.whole);
}

// oneDNN does not report the size of its generated code, so this is generous.
int64_t Footprint(const Kernel& kernel) {
  return kernel.table_bytes() + (IsOnednn(kernel) ? 64 << 10 : 1 << 10);
}

}  // namespace tensord
