// An operation that copies its input, and lets a test watch or hold it up.

#ifndef TENSORD_TESTS_SERVER_GRAPH_HOOKED_H_
#define TENSORD_TESTS_SERVER_GRAPH_HOOKED_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord::test {

struct Hooks {
  std::function<void()> make;
  std::function<void(ThreadPool&)> run;
};

struct HookedSpec {
  static constexpr std::string_view kName = "hooked";

  const Hooks* hooks;
  int id = 0;
  int64_t table_bytes = 0;
};

class HookedKernel final : public Kernel {
 public:
  HookedKernel(const HookedSpec& spec, int64_t bytes)
      : Kernel("reference:hooked"), spec_(spec), bytes_(bytes) {}

  int64_t table_bytes() const override { return spec_.table_bytes; }

  void Run(const KernelArgs& args) const override {
    if (spec_.hooks->run) spec_.hooks->run(args.pool);
    std::copy_n(args.input(), bytes_, args.output());
  }

 private:
  HookedSpec spec_;
  int64_t bytes_;
};

inline absl::StatusOr<InferredTypes> InferTypes(const HookedSpec& spec,
                                                TensorTypes inputs) {
  return InferredTypes{.outputs = {inputs[0]}, .table_bytes = spec.table_bytes};
}

inline KernelPtr MakeKernel(const HookedSpec& spec, TensorTypes inputs,
                            const KernelOptions&) {
  if (spec.hooks->make) spec.hooks->make();
  return std::make_unique<HookedKernel>(spec, inputs[0].bytes());
}

inline Attributes AttributesOf(const HookedSpec& spec) {
  return Attributes().Int("id", spec.id);
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SERVER_GRAPH_HOOKED_H_
