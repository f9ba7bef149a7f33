#include "tests/kernels/support/run_kernel.h"

#include <algorithm>
#include <thread>

#include "hwy/targets.h"

namespace tensord::test {
namespace {

// Gives each thread every size()th task, last first.
class BackwardPool final : public ThreadPool {
 public:
  explicit BackwardPool(int size) : size_(size) {}

  int size() const override { return size_; }

  void ParallelFor(int64_t count, Task task) override {
    const auto work = [&](int thread) {
      for (int64_t i = count - 1 - thread; i >= 0; i -= size_) task(i, thread);
    };
    std::vector<std::jthread> threads;
    for (int thread = 1; thread < std::min<int64_t>(size_, count); ++thread) {
      threads.emplace_back(work, thread);
    }
    work(0);
  }

 private:
  int size_;
};

}  // namespace

std::vector<TensorType> TypesOf(const TestTensors& tensors) {
  std::vector<TensorType> types;
  for (const TestTensor& tensor : tensors) types.push_back(tensor.type());
  return types;
}

void Execute(const Kernel& kernel, const TestTensors& inputs,
             const TestTensors& outputs, int threads) {
  std::vector<const std::byte*> in;
  for (const TestTensor& input : inputs) in.push_back(input.data());
  std::vector<std::byte*> out;
  for (const TestTensor& output : outputs) out.push_back(output.data());
  const TestTensor scratch(
      {DType::kUint8, {RoundUp(kernel.scratch_bytes(), 64)}});
  BackwardPool pool(threads);
  const KernelArgs args{in, out, scratch.data(), pool};

  ASSERT_EQ(kernel.Check(args), absl::OkStatus());
  kernel.Run(args);
  EXPECT_TRUE(scratch.GuardIsIntact()) << kernel.name();
  for (const TestTensor& output : outputs) {
    EXPECT_TRUE(output.GuardIsIntact()) << kernel.name();
  }
}

void ForEachImplementation(absl::FunctionRef<void(Backend)> body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body(Backend::kSimd);
  }
  hwy::SetSupportedTargetsForTest(0);
  {
    SCOPED_TRACE("oneDNN");
    body(Backend::kOnednn);
  }
  SCOPED_TRACE("auto");
  body(Backend::kAuto);
}

}  // namespace tensord::test
