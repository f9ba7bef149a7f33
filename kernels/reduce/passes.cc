#include "kernels/reduce/passes.h"

#include <memory>
#include <utility>
#include <vector>

#include "kernels/reduce/tiling.h"

namespace tensord::reduce {
namespace {

// Enough to share among threads, and few enough that their partial results are
// little work.
constexpr int64_t kTiles = 32;

struct Pass {
  Reducer reducer;
  Tiling tiling;
  Chain finish;

  int64_t result_bytes() const {
    return RoundUp(tiling.results() * Width(reducer.result), 64);
  }

  void Run(const std::byte* in, std::byte* out, ThreadPool& pool) const {
    tiling.ForEach(pool, [&](const Tile& tile, int, StopCheck& stop) {
      Results results;
      reducer.run(in + tile.in * Width(reducer.input), tile.block, results,
                  stop);
      if (stop.stopped()) return;
      finish.Run(results.bytes, tile.block.results(),
                 out + tile.out * Width(finish.output()));
    });
  }
};

class PassKernel final : public Kernel {
 public:
  PassKernel(std::string name, std::vector<Pass> passes)
      : Kernel(std::move(name)), passes_(std::move(passes)) {}

  int64_t scratch_bytes() const override {
    int64_t bytes = 0;
    for (const Pass& pass : passes_) bytes += pass.result_bytes();
    return bytes - passes_.back().result_bytes();
  }

  void Run(const KernelArgs& args) const override {
    const std::byte* in = args.input();
    std::byte* spare = args.scratch;
    for (size_t i = 0; i + 1 < passes_.size(); ++i) {
      passes_[i].Run(in, spare, args.pool);
      in = spare;
      spare += passes_[i].result_bytes();
    }
    passes_.back().Run(in, args.output(), args.pool);
  }

 private:
  std::vector<Pass> passes_;
};

}  // namespace

KernelPtr MakePasses(
    std::string name, const Layout& layout,
    absl::FunctionRef<Reducer(const Extent&, const DType* partial)> plan,
    absl::FunctionRef<Chain(DType result)> finish) {
  std::vector<Pass> passes;
  for (Extent extent : SplitByAxis(layout)) {
    do {
      Reducer reducer = plan(
          extent, passes.empty() ? nullptr : &passes.back().reducer.result);
      Tiling tiling(extent, Width(reducer.input), reducer.max_outer,
                    reducer.max_width);
      extent.length = tiling.CutLength(kTiles, kTaskBytes).parts();
      const Chain copy(reducer.result);
      passes.push_back({std::move(reducer), tiling, copy});
    } while (extent.length > 1);
  }
  passes.back().finish = finish(passes.back().reducer.result);
  return std::make_unique<PassKernel>(std::move(name), std::move(passes));
}

}  // namespace tensord::reduce
