#include "server/graph/tiled.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "server/graph/box.h"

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

class TiledKernel final : public Kernel {
 public:
  TiledKernel(const TiledSpec& spec, std::vector<KernelPtr> kernels,
              int threads)
      : Kernel(NameFor(kernels)),
        kernels_(std::move(kernels)),
        tiles_(spec.tiles),
        buffer_bytes_(spec.buffer_bytes),
        grain_(GrainFor(spec.traffic / std::ssize(tiles_))),
        lanes_(
            std::min<int64_t>(threads, CeilDiv(std::ssize(tiles_), grain_))) {
    for (const KernelPtr& kernel : kernels_) {
      lane_bytes_ = std::max(
          lane_bytes_, RoundUp(buffer_bytes_ + kernel->scratch_bytes(), 64));
    }
  }

  int64_t scratch_bytes() const override { return lanes_ * lane_bytes_; }

  int64_t table_bytes() const override {
    int64_t bytes = 0;
    for (const KernelPtr& kernel : kernels_) bytes += Footprint(*kernel);
    for (const auto& calls : tiles_) bytes += calls.size() * sizeof(calls[0]);
    return bytes;
  }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, std::ssize(tiles_), grain_,
                   [&](int64_t begin, int64_t end, int lane) {
                     for (int64_t tile = begin; tile < end; ++tile) {
                       for (const TiledSpec::Call& call : tiles_[tile]) {
                         RunCall(call, args, args.scratch + lane * lane_bytes_);
                       }
                     }
                   });
  }

 private:
  void RunCall(const TiledSpec::Call& call, const KernelArgs& args,
               std::byte* buffer) const {
    std::array<const std::byte*, TiledSpec::kMaxCallInputs> inputs;
    size_t count = 0;
    for (const auto [memory, offset] : call.inputs) {
      inputs[count++] =
          (memory == TiledSpec::kBuffer ? buffer : args.input(memory)) + offset;
    }
    const auto [memory, offset] = call.output;
    std::byte* const output =
        (memory == TiledSpec::kBuffer ? buffer : args.output()) + offset;
    kernels_[call.piece]->Run({{inputs.data(), count},
                               {&output, 1},
                               buffer + buffer_bytes_,
                               SerialPool()});
  }

  std::vector<KernelPtr> kernels_;
  std::vector<std::vector<TiledSpec::Call>> tiles_;
  int64_t buffer_bytes_;
  int64_t grain_;
  int64_t lanes_;
  int64_t lane_bytes_ = 0;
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

absl::StatusOr<Inference> Infer(const TiledSpec& spec, TensorTypes) {
  return Inference{{spec.result}, spec.traffic};
}

KernelPtr MakeKernel(const TiledSpec& spec, TensorTypes,
                     const KernelOptions& options) {
  std::vector<KernelPtr> kernels;
  kernels.reserve(spec.pieces.size());
  for (const auto& [operation, inputs] : spec.pieces) {
    kernels.push_back(operation.KernelFor(inputs, {options.backend}));
  }
  return std::make_unique<TiledKernel>(spec, std::move(kernels),
                                       options.threads);
}

absl::StatusOr<Inference> Infer(const ScatterSpec&, TensorTypes inputs) {
  return Inference{{inputs[0]}};
}

KernelPtr MakeKernel(const ScatterSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  Box box = Box::All(spec.whole);
  box.shape = inputs[0].shape;
  return std::make_unique<Scatter>(box, Width(inputs[0].dtype));
}

// oneDNN does not report the size of its generated code, so this is generous.
int64_t Footprint(const Kernel& kernel) {
  return kernel.table_bytes() + (IsOnednn(kernel) ? 64 << 10 : 1 << 10);
}

}  // namespace tensord
