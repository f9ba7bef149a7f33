#include "kernels/matmul/pack.h"

#include <algorithm>
#include <memory>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/onednn/primitive.h"

namespace tensord {
namespace {

class PackKernel final : public Kernel {
 public:
  PackKernel(const TensorType& plain, const TensorType& packed, bool inverse)
      : Kernel(inverse ? "simd:unpack" : "simd:pack"),
        columns_(plain.shape.back()),
        rows_(plain.elements() / columns_),
        packed_(packed.shape),
        inverse_(inverse) {}

  void Run(const KernelArgs& args) const override {
    const int64_t block_bytes = 2 * PackSpec::kRowBlock * columns_ * 4;
    ParallelRanges(args.pool, packed_[2],
                   GrainFor(block_bytes) * PackSpec::kRowBlock,
                   [&](int64_t begin, int64_t end, int) {
                     if (packed_.size() == 5) {
                       MoveRows<uint8_t>(args, begin * 4, end * 4);
                     } else {
                       MoveRows<uint32_t>(args, begin, end);
                     }
                   });
  }

 private:
  template <typename T>
  void MoveRows(const KernelArgs& args, int64_t begin, int64_t end) const {
    constexpr int64_t kCell = 4 / sizeof(T);
    const T* in = args.input<T>();
    T* out = args.output<T>();
    const int64_t panels = packed_[1], width = packed_[3];
    const int64_t group_columns = columns_ / packed_[0];
    for (int64_t panel = 0; panel < packed_[0] * panels; ++panel) {
      const int64_t first = panel % panels * width;
      const int64_t column = panel / panels * group_columns + first;
      for (int64_t row = begin; row < end; ++row) {
        const int64_t count =
            row < rows_ ? std::min(width, group_columns - first) : 0;
        const int64_t plain = row * columns_ + column;
        const int64_t packed =
            (panel * packed_[2] + row / kCell) * width * kCell + row % kCell;
        if (inverse_) {
          for (int64_t i = 0; i < count; ++i)
            out[plain + i] = in[packed + i * kCell];
          continue;
        }
        for (int64_t i = 0; i < count; ++i)
          out[packed + i * kCell] = in[plain + i];
        for (int64_t i = count; i < width; ++i) out[packed + i * kCell] = 0;
      }
    }
  }

  int64_t columns_;
  int64_t rows_;
  Dims packed_;
  bool inverse_;
};

}  // namespace

// oneDNN's default is 64. With AVX2, where 16 columns and 6 rows just fill the
// registers, 16 is a seventh faster (`./dev bench networks`).
int64_t PanelWidth(int64_t columns) {
  if (!onednn::UsesAvx512()) return 16;
  for (const int64_t width : {64, 48, 32}) {
    if (RoundUp(columns, width) <= RoundUp(columns, 16) + columns / 16) {
      return width;
    }
  }
  return 16;
}

absl::StatusOr<InferredTypes> InferTypes(const PackSpec& spec,
                                         TensorTypes inputs) {
  const auto [groups, width] = spec;
  const TensorType& input = inputs[0];
  if (width < 16 || width > 64 || width % 16 != 0) {
    return Invalid("width: ", width, " is not 16, 32, 48 or 64");
  }
  const DType dtype = input.dtype;
  if ((dtype != DType::kFloat32 && dtype != DType::kInt32 &&
       dtype != DType::kInt8) ||
      input.rank() == 0 || input.elements() == 0 || groups < 1 ||
      input.shape.back() % groups != 0) {
    return Invalid("input: ", ToString(input),
                   " is no FLOAT32, INT32 or INT8 matrix of ", groups,
                   " groups of columns");
  }
  const int64_t columns = input.shape.back();
  const int64_t rows = CeilDiv(input.elements() / columns * Width(dtype), 4);
  Dims shape = {groups, CeilDiv(columns / groups, width),
                RoundUp(rows, PackSpec::kRowBlock), width};
  if (dtype == DType::kInt8) shape.push_back(4);
  return InferredTypes{{{dtype, shape}}};
}

KernelPtr MakeKernel(const PackSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  return std::make_unique<PackKernel>(
      inputs[0], InferTypes(spec, inputs)->outputs[0], /*inverse=*/false);
}

Attributes AttributesOf(const PackSpec& spec) {
  const auto& [groups, width] = spec;
  return Attributes().Int("groups", groups).Int("width", width);
}

absl::StatusOr<InferredTypes> InferTypes(const UnpackSpec& spec,
                                         TensorTypes inputs) {
  const TensorType &packed = inputs[0], plain{packed.dtype, spec.shape};
  ABSL_RETURN_IF_ERROR(Validate(plain));
  if (packed.rank() >= 4) {
    const auto again =
        InferTypes(PackSpec{packed.shape[0], packed.shape[3]}, {plain});
    if (again.ok() && again->outputs[0] == packed)
      return InferredTypes{{plain}};
  }
  return Invalid("input: ", ToString(packed), " is not a packed ",
                 ToString(plain));
}

KernelPtr MakeKernel(const UnpackSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  return std::make_unique<PackKernel>(TensorType{inputs[0].dtype, spec.shape},
                                      inputs[0], /*inverse=*/true);
}

Attributes AttributesOf(const UnpackSpec& spec) {
  return Attributes().Ints("shape", spec.shape);
}

}  // namespace tensord
