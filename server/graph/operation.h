// Any operation, as a value.

#ifndef TENSORD_SERVER_GRAPH_OPERATION_H_
#define TENSORD_SERVER_GRAPH_OPERATION_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// A spec as kernels/core/kernel.h describes it.
template <typename Spec>
concept OperationSpec = requires(const Spec& spec, TensorTypes inputs) {
  MakeKernel(spec, inputs, KernelOptions());
};

// Holds a spec of any kind, so a new kernel needs no entry here. Immutable and
// cheap to copy.
class Operation {
 public:
  template <OperationSpec Spec>
  Operation(Spec spec)  // NOLINT(google-explicit-constructor)
      : holder_(std::make_shared<Holder<Spec>>(std::move(spec))) {}

  absl::StatusOr<Inference> InferFor(TensorTypes inputs) const {
    return holder_->InferFor(inputs);
  }

  KernelPtr KernelFor(TensorTypes inputs, const KernelOptions& options) const {
    return holder_->KernelFor(inputs, options);
  }

  // Null if the spec is of another kind.
  template <OperationSpec Spec>
  const Spec* As() const {
    const auto* holder = dynamic_cast<const Holder<Spec>*>(holder_.get());
    return holder == nullptr ? nullptr : &holder->spec;
  }

 private:
  struct AnyHolder {
    virtual ~AnyHolder() = default;
    virtual absl::StatusOr<Inference> InferFor(TensorTypes) const = 0;
    virtual KernelPtr KernelFor(TensorTypes, const KernelOptions&) const = 0;
  };

  template <typename Spec>
  struct Holder final : AnyHolder {
    explicit Holder(Spec held) : spec(std::move(held)) {}
    absl::StatusOr<Inference> InferFor(TensorTypes inputs) const override {
      return Infer(spec, inputs);
    }
    KernelPtr KernelFor(TensorTypes inputs,
                        const KernelOptions& options) const override {
      return MakeKernel(spec, inputs, options);
    }
    Spec spec;
  };

  std::shared_ptr<const AnyHolder> holder_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_OPERATION_H_
