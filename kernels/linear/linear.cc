#include "kernels/linear/linear.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/linear/epilogue.h"
#include "kernels/linear/method.h"
#include "kernels/matmul/matmul.h"
#include "kernels/matmul/pack.h"

namespace tensord {

namespace linear {
namespace {

class LinearKernel final : public Kernel {
 public:
  LinearKernel(MethodPtr method, const ElementwiseSpec& program,
               TensorTypes program_inputs, const KernelOptions& options)
      : Kernel(std::string(method->name())),
        method_(std::move(method)),
        epilogue_(program, program_inputs, method_->tiling(),
                  method_->takes_any_sink()),
        threads_(std::min<int64_t>(options.threads, method_->tiling().tiles())),
        thread_bytes_(sizeof(Header) + epilogue_.scratch_bytes() +
                      RoundUp(method_->scratch_bytes(), 64)) {}

  int64_t scratch_bytes() const override { return threads_ * thread_bytes_; }
  int64_t table_bytes() const override { return method_->table_bytes(); }

  void Run(const KernelArgs& args) const override {
    const auto header = [&](int64_t thread) {
      return reinterpret_cast<Header*>(args.scratch + thread * thread_bytes_);
    };
    for (int64_t thread = 0; thread < threads_; ++thread) *header(thread) = {};
    const Tiling& tiling = method_->tiling();
    args.pool.ParallelFor(tiling.tiles(), [&](int64_t index, int thread) {
      const Tile tile = tiling[index];
      const int64_t band = index / tiling.band_tiles();
      auto* scratch = reinterpret_cast<std::byte*>(header(thread) + 1);
      KernelArgs share = args;
      share.upcoming = Portion(args.upcoming, index, tiling.tiles());
      method_->Sum(share, tile,
                   std::exchange(header(thread)->band, band) != band,
                   scratch + epilogue_.scratch_bytes(),
                   epilogue_.SinkFor(args, tile, scratch));
      epilogue_.Run(args, tile, scratch);
    });
  }

 private:
  // Starts a thread's scratch memory.
  struct alignas(64) Header {
    int64_t band = -1;  // Of its last tile.
  };

  MethodPtr method_;
  Epilogue epilogue_;
  int64_t threads_;
  int64_t thread_bytes_;
};

DType TypeOfSums(TensorTypes inputs) {
  return inputs[0].dtype == DType::kFloat32 ? DType::kFloat32 : DType::kInt32;
}

// What the layer gives before its epilogue.
absl::StatusOr<InferredTypes> InferSums(const LinearSpec& spec,
                                        TensorTypes inputs) {
  const TensorType input{TypeOfSums(inputs), inputs[0].shape};
  const TensorType plain{input.dtype, spec.filter};
  ABSL_RETURN_IF_ERROR(Validate(plain));
  const bool dense = spec.conv.strides.empty() && spec.conv.groups == 1 &&
                     inputs[0].rank() == 2 && plain.rank() == 2;
  return dense ? InferTypes(MatMulSpec{}, {input, plain})
               : InferTypes(spec.conv, {input, plain});
}

bool AreItsFactors(const LinearSpec& spec, TensorTypes inputs) {
  const TensorType& weights = inputs[1];
  if (inputs[0].dtype != DType::kUint8
          ? weights.dtype != inputs[0].dtype || Width(weights.dtype) != 4
          : weights.dtype != DType::kInt8 || inputs.size() < 3 ||
                inputs[2] != TensorType{DType::kUint8, {1, 1}}) {
    return false;
  }
  if (spec.method == LinearSpec::Method::kDepthwise) {
    return weights == TensorType{DType::kFloat32, spec.filter} &&
           spec.filter.end()[-2] == 1 && spec.filter.back() == spec.conv.groups;
  }
  if (spec.method == LinearSpec::Method::kWinograd &&
      (weights.dtype != DType::kFloat32 ||
       !AllowsWinograd({spec.conv, inputs[0].shape, spec.filter}))) {
    return false;
  }
  return InferTypes(UnpackSpec{spec.filter}, {weights}).ok() &&
         weights.shape[0] == spec.conv.groups;
}

MethodPtr MakeMethod(const LinearSpec& spec, TensorTypes inputs,
                     Backend backend) {
  const conv::Geometry geometry(spec.conv, inputs[0].shape, spec.filter);
  if (spec.method == LinearSpec::Method::kDepthwise)
    return MakeDepthwiseMethod(geometry);
  const int64_t panel = inputs[1].shape[3];
  return spec.method == LinearSpec::Method::kWinograd
             ? MakeWinogradMethod(geometry, panel)
             : MakePanelMethod(geometry, inputs[0].dtype, panel, backend);
}

std::vector<TensorType> EpilogueInputs(const LinearSpec& spec,
                                       TensorTypes inputs) {
  const int64_t columns = spec.filter.back();
  std::vector<TensorType> types(inputs.begin() + 1, inputs.end());
  types[0] = {TypeOfSums(inputs), {Product(spec.shape) / columns, columns}};
  return types;
}

}  // namespace
}  // namespace linear

absl::StatusOr<InferredTypes> InferTypes(const LinearSpec& spec,
                                         TensorTypes inputs) {
  ABSL_ASSIGN_OR_RETURN(InferredTypes inferred,
                        linear::InferSums(spec, inputs));
  TensorType& result = inferred.outputs[0];
  if (inferred.multiply_adds == 0 || Product(spec.shape) != result.elements()) {
    return Invalid("shape: ", ToString(spec.shape), " is not that of ",
                   ToString(result), ", or the layer is empty");
  }
  if (!linear::AreItsFactors(spec, inputs)) {
    return Invalid("weights: ", ToString(inputs[1]),
                   " do not suit the method and ", ToString(inputs[0]));
  }
  result.shape = spec.shape;
  if (spec.epilogue.program.empty()) return inferred;

  const std::vector<TensorType> types = linear::EpilogueInputs(spec, inputs);
  ABSL_ASSIGN_OR_RETURN(const InferredTypes mapped,
                        InferTypes(spec.epilogue, types));
  if (mapped.outputs[0].shape != types[0].shape ||
      std::ranges::any_of(types, [](auto& type) { return type.rank() != 2; })) {
    return Invalid("epilogue: its operands must be matrices that broadcast to ",
                   ToString(types[0]));
  }
  if (!linear::MakeChain(spec.epilogue, types)) {
    return Invalid("epilogue: it has a type or an operation that cannot fuse");
  }
  result.dtype = mapped.outputs[0].dtype;
  inferred.work = mapped.work;
  return inferred;
}

KernelPtr MakeKernel(const LinearSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  return std::make_unique<linear::LinearKernel>(
      linear::MakeMethod(spec, inputs, options.backend), spec.epilogue,
      linear::EpilogueInputs(spec, inputs), options);
}

Attributes AttributesOf(const LinearSpec& spec) {
  const auto& [method, conv, filter, epilogue, shape] = spec;
  Attributes all = AttributesOf(conv);
  all.Choice("method", method, "PANELS DEPTHWISE WINOGRAD")
      .Ints("filter", filter);
  return all.Text("epilogue", AttributesOf(epilogue).text())
      .Ints("shape", shape);
}

}  // namespace tensord
