#include "kernels/copy/concat.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/long_copy.h"
#include "kernels/copy/rows.h"
#include "kernels/copy/shuffle.h"
#include "kernels/copy/table_limit.h"
#include "kernels/core/stop_check.h"

namespace tensord {
namespace copy {
namespace {

// The output as rows, to each of which an input gives one part.
struct Join {
  struct Part {
    int input;
    int64_t offset;
    int64_t bytes;  // Above 0.
  };

  std::vector<Part> parts;
  int64_t rows;
  int64_t row_bytes = 0;
};

Join JoinOf(TensorTypes inputs, int axis) {
  Join join{.rows = Product(DimsView(inputs[0].shape).first(axis))};
  join.parts.reserve(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    const int64_t bytes = inputs[i].bytes() / join.rows;
    if (bytes > 0) join.parts.push_back({i, join.row_bytes, bytes});
    join.row_bytes += bytes;
  }
  return join;
}

class ReferenceConcat final : public Kernel {
 public:
  explicit ReferenceConcat(Join join)
      : Kernel("reference:concat"), join_(std::move(join)) {}

  void Run(const KernelArgs& args) const override {
    StopCheck stop(args.pool);
    for (int64_t row = 0; row < join_.rows && !stop.stopped(); ++row) {
      for (const auto [input, offset, bytes] : join_.parts) {
        CopyUnlessStopped(args.input(input) + row * bytes, bytes,
                          args.output() + row * join_.row_bytes + offset, stop);
      }
    }
  }

 private:
  Join join_;
};

// Copies part after part, for as many rows as stay in the L1 cache.
class RowConcat final : public Kernel {
 public:
  explicit RowConcat(Join join)
      : Kernel("simd:concat:rows"), join_(std::move(join)) {}

  int64_t table_bytes() const override {
    return join_.parts.size() * sizeof(Join::Part);
  }

  void Run(const KernelArgs& args) const override {
    const int64_t size = join_.row_bytes;
    const int64_t block_rows = CeilDiv(kCachedBytes, size);
    const int64_t pieces = std::max<int64_t>(2 * size / kTaskBytes, 1);
    ParallelRanges(args.pool, CeilDiv(join_.rows, block_rows) * pieces,
                   GrainFor(2 * block_rows * size / pieces),
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t block = begin; block < end; ++block) {
                       const int64_t row = block / pieces * block_rows;
                       const int64_t piece = block % pieces;
                       Copy(args, row, std::min(block_rows, join_.rows - row),
                            size * piece / pieces, size * (piece + 1) / pieces);
                     }
                   });
  }

 private:
  // Writes the bytes [begin, end) of `count` rows.
  void Copy(const KernelArgs& args, int64_t row, int64_t count, int64_t begin,
            int64_t end) const {
    auto part =
        std::ranges::upper_bound(join_.parts, begin, {}, &Join::Part::offset);
    for (--part; begin < end; ++part) {
      const int64_t stop = std::min(end, part->offset + part->bytes);
      const Rows rows = {args.input(part->input), part->bytes, args.output(),
                         join_.row_bytes, row + count};
      routines_.copy(rows.From(row, begin - part->offset, begin), stop - begin);
      begin = stop;
    }
  }

  Join join_;
  RowRoutines routines_ = SelectRowRoutines();
};

// Interleaves a few short parts, such as the channels of an image.
class ShuffleConcat final : public Kernel {
 public:
  static constexpr size_t kMaxParts = 16;

  ShuffleConcat(Join join, Shuffle shuffle)
      : Kernel("simd:concat:shuffle"),
        join_(std::move(join)),
        shuffle_(std::move(shuffle)) {}

  int64_t table_bytes() const override { return shuffle_.table_bytes(); }

  void Run(const KernelArgs& args) const override {
    // The last task takes what is left over too, so none has less than a group.
    const int64_t step =
        RoundUp(GrainFor(2 * join_.row_bytes), shuffle_.group());
    const int64_t tasks = std::max<int64_t>(join_.rows / step, 1);
    ParallelRanges(args.pool, tasks, 1, [&](int64_t task, int64_t next, int) {
      const int64_t row = task * step;
      Cursor sources[kMaxParts];
      Cursor* source = sources;
      for (const Join::Part& part : join_.parts) {
        *source++ = {args.input(part.input) + row * part.bytes, part.bytes};
      }
      shuffle_.Run(sources, args.output() + row * join_.row_bytes,
                   next == tasks ? join_.rows - row : step);
    });
  }

 private:
  Join join_;
  Shuffle shuffle_;
};

// A shuffle, if the parts are so short that it beats copying them one by one.
std::optional<Shuffle> PlanShuffle(const Join& join) {
  constexpr int64_t kShortPart = 32;
  constexpr double kCyclesPerPart = 2.5;
  const int parts = join.parts.size();
  if (parts > ShuffleConcat::kMaxParts || join.row_bytes > parts * kShortPart) {
    return std::nullopt;
  }
  Recipe recipe = {.runs = {{}}, .dst_step = join.row_bytes};
  for (int source = 0; source < parts; ++source) {
    const int64_t bytes = join.parts[source].bytes;
    recipe.sources.push_back({bytes, bytes});
    for (int64_t i = 0; i < bytes; ++i) {
      recipe.runs[0].bytes.push_back({source, i});
    }
  }
  std::optional<Shuffle> shuffle = Shuffle::Compile(recipe, join.rows);
  if (shuffle &&
      shuffle->Cycles(join.rows) > kCyclesPerPart * parts * join.rows) {
    return std::nullopt;
  }
  return shuffle;
}

}  // namespace
}  // namespace copy

absl::StatusOr<InferredTypes> InferTypes(const ConcatSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& first = inputs[0];
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        ResolveAxis("axis", spec.axis, first.rank()));
  TensorType output = first;
  for (size_t i = 1; i < inputs.size(); ++i) {
    const TensorType& input = inputs[i];
    Dims shape = input.shape;
    if (input.rank() == first.rank()) shape[axis] = first.shape[axis];
    if (input.dtype != first.dtype || shape != first.shape) {
      return absl::InvalidArgumentError(absl::StrCat(
          "inputs[", i, "]: ", ToString(input), " may differ from the first, ",
          ToString(first), ", only in the length of axis ", axis));
    }
    if (input.quantization != first.quantization) {
      return absl::InvalidArgumentError(absl::StrCat(
          "inputs[", i, "]: the quantization must be that of the first"));
    }
    output.shape[axis] = SaturatingAdd(output.shape[axis], input.shape[axis]);
  }
  const int64_t parts = inputs.size() * sizeof(copy::Join::Part);
  return InferredTypes{
      .outputs = {output},
      .table_bytes = parts + copy::MaxTableBytes(output.bytes())};
}

KernelPtr MakeKernel(const ConcatSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  copy::Join join =
      copy::JoinOf(inputs, *ResolveAxis("axis", spec.axis, inputs[0].rank()));
  if (options.backend == Backend::kReference) {
    return std::make_unique<copy::ReferenceConcat>(std::move(join));
  }
  if (std::optional<copy::Shuffle> shuffle = copy::PlanShuffle(join)) {
    return std::make_unique<copy::ShuffleConcat>(std::move(join),
                                                 *std::move(shuffle));
  }
  return std::make_unique<copy::RowConcat>(std::move(join));
}

Attributes AttributesOf(const ConcatSpec& spec) {
  const auto& [axis] = spec;
  return Attributes().Int("axis", axis);
}

bool CutToTile(ConcatSpec& spec, const Box& out, TileInputs& inputs) {
  const int joined = *ResolveAxis("axis", spec.axis, out.rank());
  int64_t start = 0;
  for (Box& in : inputs.boxes) {
    for (int axis = 0; axis < out.rank(); ++axis) in.Follow(axis, out, axis);
    const int64_t length = in.whole[joined];
    in.Set(joined, std::clamp<int64_t>(out.begin[joined] - start, 0, length),
           std::clamp<int64_t>(out.end(joined) - start, 0, length));
    start += length;
  }
  return true;
}

bool HoistOverTranspose(ConcatSpec& spec, DimsView perm,
                        const TensorType& input) {
  spec.axis = perm[FromFront(spec.axis, input.rank())];
  return true;
}

}  // namespace tensord
