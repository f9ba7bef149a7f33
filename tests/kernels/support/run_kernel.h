// Plans and runs an operation on test tensors, in every way that it can run.

#ifndef TENSORD_TESTS_KERNELS_SUPPORT_RUN_KERNEL_H_
#define TENSORD_TESTS_KERNELS_SUPPORT_RUN_KERNEL_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "tests/kernels/support/test_tensor.h"

namespace tensord::test {

using TestTensors = std::vector<TestTensor>;

std::vector<TensorType> TypesOf(const TestTensors& tensors);

// Runs `kernel` with dirty scratch memory, on a pool of `threads` that takes
// tasks out of order. Fails the test if it writes outside its buffers.
void Execute(const Kernel& kernel, const TestTensors& inputs,
             const TestTensors& outputs, int threads);

// The outputs of `spec`, which must be valid for `inputs`.
template <typename Spec>
TestTensors RunKernel(const Spec& spec, const TestTensors& inputs,
                      const KernelOptions& options = {}) {
  const std::vector<TensorType> types = TypesOf(inputs);
  const absl::StatusOr<InferredTypes> inference = InferTypes(spec, types);
  CHECK_OK(inference);
  TestTensors outputs;
  for (const TensorType& type : inference->outputs) outputs.emplace_back(type);
  if (outputs[0].type().elements() > 0) {
    Execute(*MakeKernel(spec, types, options), inputs, outputs,
            options.threads);
  }
  return outputs;
}

// Calls `body` for each backend but the reference; for kSimd, once with each
// Highway target that this machine can run. Failures name the one in use.
void ForEachImplementation(absl::FunctionRef<void(Backend)> body);

// Passes each implementation's outputs and the reference's to `compare`, and
// expects that the number of threads changes no bit.
template <typename Spec>
void CompareWithReference(
    const Spec& spec, const TestTensors& inputs,
    absl::FunctionRef<void(const TestTensor& got, const TestTensor& want)>
        compare) {
  const TestTensors want = RunKernel(spec, inputs, {Backend::kReference});
  ForEachImplementation([&](Backend backend) {
    const TestTensors alone = RunKernel(spec, inputs, {backend, 1});
    const TestTensors split = RunKernel(spec, inputs, {backend, 3});
    for (size_t i = 0; i < want.size(); ++i) {
      compare(alone[i], want[i]);
      EXPECT_TRUE(SameBits(split[i], alone[i])) << "on three threads";
    }
  });
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SUPPORT_RUN_KERNEL_H_
