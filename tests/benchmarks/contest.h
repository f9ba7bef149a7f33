// One graph with its buffers, for timing beside the memory limit.

#ifndef TENSORD_TESTS_BENCHMARKS_CONTEST_H_
#define TENSORD_TESTS_BENCHMARKS_CONTEST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "server/graph/plan/plan.h"

namespace tensord::bench {

// Bad arguments end the program, with a message.

// The graph of a RunRequest in JSON. The limits on size do not apply.
Graph GraphOfRequest(std::string_view json);

// A value of the server's --kernels flag.
Backend ParseBackend(std::string_view name);

// Keeps Highway and oneDNN to AVX2. Call it before planning anything.
void SwitchAvx512Off();

// Calls `run` once to warm the caches, then again and again for about
// `seconds`. Returns the median time of a call in microseconds.
double Time(absl::FunctionRef<void()> run, double seconds);

class Contest {
 public:
  // Inputs are seeded: floats in [-1, 1], and integers from 0 up to
  // `integers_below` or as far as the type goes.
  explicit Contest(Graph graph, int64_t integers_below = 256);

  const Graph& graph() const { return graph_; }

  // Also makes room for the plan's workspace.
  Plan MakePlan(const KernelOptions& options);

  void Run(const Plan& plan, ThreadPool& pool) const;

  // The memory limit: a memcpy of the smaller of input and output, plus a read
  // or a fill of the difference. It overwrites the outputs.
  void RunLimit() const;

  absl::Span<std::byte* const> inputs() const { return inputs_.starts; }
  absl::Span<std::byte* const> outputs() const { return outputs_.starts; }

 private:
  // Zeroed tensors in one block, on huge pages as the server's are.
  struct Buffers {
    explicit Buffers(TensorTypes types);

    int64_t bytes = 0;
    std::shared_ptr<std::byte> block;
    std::vector<std::byte*> starts;
  };

  Graph graph_;
  Buffers inputs_;
  Buffers zeros_;  // Searching them for another byte is a plain read.
  Buffers outputs_;
  Buffers workspace_;
};

}  // namespace tensord::bench

#endif  // TENSORD_TESTS_BENCHMARKS_CONTEST_H_
