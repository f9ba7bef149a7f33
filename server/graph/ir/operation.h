// Any operation, as a value.

#ifndef TENSORD_SERVER_GRAPH_IR_OPERATION_H_
#define TENSORD_SERVER_GRAPH_IR_OPERATION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// A spec as kernels/core/kernel.h describes it.
template <typename Spec>
concept OperationSpec = requires(const Spec& spec, TensorTypes inputs) {
  Spec::kName;
  InferTypes(spec, inputs);
  MakeKernel(spec, inputs, KernelOptions());
  AttributesOf(spec);
};

// What running an operation takes.
struct Cost {
  int64_t bytes = 0;  // Read and written.

  // Units of arithmetic, each about a nanosecond of one thread at most: at
  // least one for each element, and one for 32 multiply-adds of a fast kernel.
  int64_t work = 0;

  // How long one thread takes, as the bytes that it could move meanwhile. That
  // is about 20 in a nanosecond.
  int64_t time = 0;

  static Cost Of(TensorTypes inputs, const InferredTypes& inferred,
                 Backend backend = Backend::kAuto);
};

// "UINT8[2] scale=0.5 zero_point=3, INT64[]". Equal text means equal types.
std::string TypesText(TensorTypes types);

// Holds a spec of any kind, so a new kernel needs no entry here. Immutable and
// cheap to copy.
class Operation {
 public:
  template <OperationSpec Spec>
  Operation(Spec spec)  // NOLINT(google-explicit-constructor)
      : holder_(std::make_shared<Holder<Spec>>(std::move(spec))) {}

  // "transpose".
  std::string_view name() const { return holder_->name(); }

  // "transpose perm=[1, 0]". Equal text means an equal operation.
  std::string ToString() const;

  absl::StatusOr<InferredTypes> InferFor(TensorTypes inputs) const {
    return holder_->InferFor(inputs);
  }

  KernelPtr KernelFor(TensorTypes inputs, const KernelOptions& options) const {
    return holder_->KernelFor(inputs, options);
  }

  // The rules of kernels/core/rules.h. Nothing if the spec lacks the rule, or
  // the rule declines.
  std::optional<Operation> ForTile(const Box& output,
                                   TileInputs& inputs) const {
    return holder_->ForTile(output, inputs);
  }
  std::optional<Operation> BeforeTranspose(DimsView perm,
                                           const TensorType& input) const {
    return holder_->BeforeTranspose(perm, input);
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
    virtual std::string_view name() const = 0;
    virtual Attributes attributes() const = 0;
    virtual absl::StatusOr<InferredTypes> InferFor(TensorTypes) const = 0;
    virtual KernelPtr KernelFor(TensorTypes, const KernelOptions&) const = 0;
    virtual std::optional<Operation> ForTile(const Box&, TileInputs&) const = 0;
    virtual std::optional<Operation> BeforeTranspose(
        DimsView, const TensorType&) const = 0;
  };

  template <typename Spec>
  struct Holder;

  std::shared_ptr<const AnyHolder> holder_;
};

template <typename Spec>
struct Operation::Holder final : AnyHolder {
  explicit Holder(Spec held) : spec(std::move(held)) {}

  std::string_view name() const override { return Spec::kName; }
  Attributes attributes() const override { return AttributesOf(spec); }

  absl::StatusOr<InferredTypes> InferFor(TensorTypes inputs) const override {
    return InferTypes(spec, inputs);
  }

  KernelPtr KernelFor(TensorTypes inputs,
                      const KernelOptions& options) const override {
    return MakeKernel(spec, inputs, options);
  }

  std::optional<Operation> ForTile(
      [[maybe_unused]] const Box& output,
      [[maybe_unused]] TileInputs& inputs) const override {
    if constexpr (requires(Spec cut) { CutToTile(cut, output, inputs); }) {
      if (Spec cut = spec; CutToTile(cut, output, inputs)) return cut;
    }
    return std::nullopt;
  }

  std::optional<Operation> BeforeTranspose(
      [[maybe_unused]] DimsView perm,
      [[maybe_unused]] const TensorType& input) const override {
    if constexpr (requires(Spec early) {
                    HoistOverTranspose(early, perm, input);
                  }) {
      if (Spec early = spec; HoistOverTranspose(early, perm, input)) {
        return early;
      }
    }
    return std::nullopt;
  }

  Spec spec;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_OPERATION_H_
