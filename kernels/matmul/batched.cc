#include "kernels/matmul/batched.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "kernels/matmul/gemm.h"

namespace tensord::matmul {
namespace {

// Multiply-adds in a task: a fifth of a millisecond.
constexpr int64_t kTaskSize = 8 << 20;

// oneDNN copies the right factor for each block, which needs rows to repay it.
// But a task of over some 20 ms would be slow to stop.
int64_t RowsOfBlock(const Problem& problem) {
  const int64_t row = problem.depth * problem.columns;
  const int64_t most = std::max(
      kTaskSize / row, std::clamp<int64_t>(128 * kTaskSize / row, 1, 96));
  return CeilDiv(problem.rows, CeilDiv(problem.rows, most));
}

Gemm GemmOf(const Problem& problem, int64_t rows, Backend backend) {
  return {{problem.dtype, rows, problem.depth, problem.columns, problem.depth,
           problem.columns,
           /*packed=*/false},
          PrefersOnednn(problem.dtype, problem.rows, problem.depth, backend)};
}

class BatchedKernel final : public Kernel {
 public:
  BatchedKernel(const Problem& problem, int64_t block_rows, const Gemm& gemm,
                const KernelOptions& options)
      : Kernel(std::string(gemm.name())),
        problem_(problem),
        block_rows_(block_rows),
        blocks_(CeilDiv(problem.rows, block_rows)),
        grain_(CeilDiv(kTaskSize / 8,
                       block_rows * problem.depth * problem.columns)),
        threads_(options.threads),
        whole_(gemm),
        last_(problem.rows % block_rows == 0
                  ? gemm
                  : GemmOf(problem, problem.rows % block_rows,
                           options.backend)) {}

  int64_t scratch_bytes() const override { return threads_ * ThreadBytes(); }
  int64_t table_bytes() const override {
    return whole_.code_bytes() + last_.code_bytes();
  }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, Product(problem_.batch) * blocks_, grain_,
                   [&](int64_t begin, int64_t end, int thread) {
                     for (int64_t i = begin; i < end; ++i) {
                       RunBlock(args, i, args.scratch + thread * ThreadBytes());
                     }
                   });
  }

 private:
  int64_t ThreadBytes() const {
    return std::max(whole_.scratch_bytes(), last_.scratch_bytes());
  }

  void RunBlock(const KernelArgs& args, int64_t index,
                std::byte* scratch) const {
    const int64_t matrix = index / blocks_, row = index % blocks_ * block_rows_;
    const auto [a, b] = problem_.Locate(matrix);
    (row + block_rows_ < problem_.rows ? whole_ : last_)
        .Run(args.input<float>(0) + a + row * problem_.depth,
             args.input<float>(1) + b,
             {args.output<float>() +
                  (matrix * problem_.rows + row) * problem_.columns,
              problem_.columns},
             scratch);
  }

  Problem problem_;
  int64_t block_rows_;
  int64_t blocks_;  // In one product.
  int64_t grain_;
  int threads_;
  Gemm whole_;
  Gemm last_;
};

}  // namespace

KernelPtr MakeBatchedKernel(const Problem& problem,
                            const KernelOptions& options) {
  const int64_t rows = RowsOfBlock(problem);
  return std::make_unique<BatchedKernel>(
      problem, rows, GemmOf(problem, rows, options.backend), options);
}

}  // namespace tensord::matmul
