#include "kernels/onednn/primitive.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace tensord::onednn {
namespace {

const dnnl::engine& Engine() {
  static const auto* const engine = [] {
    // The plan cache holds the primitives, and frees them on eviction.
    dnnl::set_primitive_cache_capacity(0);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *engine;
}

// A thread's stream, which hands oneDNN's tasks to the pool of the current run.
class Stream final : private dnnl::threadpool_interop::threadpool_iface {
 public:
  static dnnl_stream_t On(ThreadPool& pool, int min_tasks) {
    thread_local Stream stream;
    stream.tasks_ = std::max(pool.size(), min_tasks);
    stream.pool_ = &pool;
    return stream.stream_.get();
  }

 private:
  int get_num_threads() const override { return tasks_; }
  bool get_in_parallel() const override { return in_task_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count,
                    const std::function<void(int, int)>& task) override {
    pool_->ParallelFor(count, [&](int64_t index, int) {
      const bool outer = std::exchange(in_task_, true);
      task(static_cast<int>(index), count);
      in_task_ = outer;
    });
  }

  static inline thread_local bool in_task_ = false;
  ThreadPool* pool_ = &SerialPool();
  int tasks_ = 1;
  dnnl::stream stream_ = dnnl::threadpool_interop::make_stream(Engine(), this);
};

dnnl::memory::data_type Convert(DType dtype) {
  using enum dnnl::memory::data_type;
  switch (dtype) {
    case DType::kUint8:
      return u8;
    case DType::kInt8:
      return s8;
    case DType::kInt32:
      return s32;
    case DType::kFloat16:
      return f16;
    case DType::kFloat32:
      return f32;
    case DType::kBfloat16:
      return bf16;
    default:
      return undef;
  }
}

dnnl::memory::dims Convert(const Dims& dims) {
  return {dims.begin(), dims.end()};
}

dnnl::memory::desc Convert(const View& view) {
  return {Convert(view.shape), Convert(view.dtype), Convert(view.strides)};
}

// oneDNN makes one task for each thread, and only between tasks can it stop. So
// it is told of enough threads that none has more than milliseconds of `work`,
// in bytes moved or elements added.
int MinTasks(int64_t work) {
  constexpr int64_t kTaskWork = 32 << 20;
  return static_cast<int>(
      std::clamp<int64_t>(CeilDiv(work, kTaskWork), 1, 4096));
}

int64_t Bytes(const View& view) {
  return Product(view.shape) * Width(view.dtype);
}

// Each of these values has the bits of those that it includes.
bool Uses(unsigned isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; }

bool IsGenerated(std::string_view implementation) {
  return absl::StartsWith(implementation, "jit") ||
         absl::StartsWith(implementation, "brg");
}

}  // namespace

struct Primitive::State {
  std::string name;
  dnnl::primitive primitive;
  dnnl::memory::desc source;
  dnnl::memory::desc weights;
  dnnl::memory::desc destination;
  dnnl::memory::desc scratch;
  int min_tasks;
};

template <typename Describe>
std::optional<Primitive> Primitive::Create(const char* kind, int threads,
                                           int64_t work, Describe describe) {
  const int min_tasks = MinTasks(work);
  // This setting is per thread, and its default is blind to a CPU quota.
  dnnl_threadpool_interop_set_max_concurrency(std::max(threads, min_tasks));
  try {
    dnnl::primitive_attr attributes;
    // The only mode in which one primitive may run on several threads at once.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto description = describe(attributes);
    if (!IsGenerated(description.impl_info_str())) return std::nullopt;
    Primitive primitive;
    primitive.state_ = std::make_shared<State>(State{
        .name = absl::StrCat("onednn:", kind, ":", description.impl_info_str()),
        .primitive = dnnl::primitive(description.get()),
        .source = description.src_desc(),
        .weights = description.query_md(dnnl::query::weights_md),
        .destination = description.dst_desc(),
        .scratch = description.scratchpad_desc(),
        .min_tasks = min_tasks,
    });
    return primitive;
  } catch (const dnnl::error&) {
    return std::nullopt;
  }
}

std::optional<Primitive> Primitive::Reorder(const View& source,
                                            const View& destination,
                                            int threads) {
  return Create(
      "reorder", threads, Bytes(source), [&](const dnnl::primitive_attr& attr) {
        return dnnl::reorder::primitive_desc(
            Engine(), Convert(source), Engine(), Convert(destination), attr);
      });
}

std::optional<Primitive> Primitive::Reduction(ReductionKind kind,
                                              const View& source,
                                              const View& destination,
                                              int threads) {
  using enum dnnl::algorithm;
  static constexpr dnnl::algorithm kAlgorithms[] = {
      reduction_sum, reduction_mean, reduction_max, reduction_min};
  // Starting on a result takes as long as reading a few vectors.
  const int64_t work = Bytes(source) + 128 * Product(destination.shape);
  return Create(
      "reduction", threads, work, [&](const dnnl::primitive_attr& attr) {
        return dnnl::reduction::primitive_desc(
            Engine(), kAlgorithms[static_cast<int>(kind)], Convert(source),
            Convert(destination), /*p=*/0, /*eps=*/0, attr);
      });
}

std::optional<Primitive> Primitive::Pooling(PoolingKind kind,
                                            const View& source,
                                            const View& destination,
                                            const Window& window, int threads) {
  using enum dnnl::algorithm;
  static constexpr dnnl::algorithm kAlgorithms[] = {
      pooling_max, pooling_avg_exclude_padding, pooling_avg_include_padding};
  // Few channels take as long as the vector that they are a part of.
  Dims outputs = destination.shape;
  outputs[1] = RoundUp(outputs[1], 16);
  const int64_t work = SaturatingMul(Product(outputs), Product(window.lengths));
  return Create(
      "pooling", threads, work, [&](const dnnl::primitive_attr& attr) {
        const dnnl::memory::dims no_dilation(window.lengths.size(), 0);
        return dnnl::pooling_forward::primitive_desc(
            Engine(), dnnl::prop_kind::forward_inference,
            kAlgorithms[static_cast<int>(kind)], Convert(source),
            Convert(destination), Convert(window.strides),
            Convert(window.lengths), no_dilation, Convert(window.pads_begin),
            Convert(window.pads_end), attr);
      });
}

std::optional<Primitive> Primitive::Matmul(const View& source,
                                           const View& weights, int64_t panel,
                                           const View& destination) {
  using enum dnnl::memory::format_tag;
  static constexpr dnnl::memory::format_tag kPanels[2][4] = {
      {BA16a16b, BA16a32b, BA16a48b, BA16a64b},
      {BA16a16b4a, BA16a32b4a, BA16a48b4a, BA16a64b4a}};
  const bool bytes = weights.dtype == DType::kInt8;
  return Create(
      "matmul", /*threads=*/1, /*work=*/0,
      [&](const dnnl::primitive_attr& attr) {
        const dnnl::memory::desc layout =
            panel == 0 ? Convert(weights)
                       : dnnl::memory::desc(Convert(weights.shape),
                                            Convert(weights.dtype),
                                            kPanels[bytes][panel / 16 - 1]);
        return dnnl::matmul::primitive_desc(Engine(), Convert(source), layout,
                                            Convert(destination), attr);
      });
}

const std::string& Primitive::name() const { return state_->name; }

int64_t Primitive::scratch_bytes() const {
  return static_cast<int64_t>(state_->scratch.get_size());
}

void Primitive::Run(const std::byte* source, std::byte* destination,
                    std::byte* scratch, ThreadPool& pool,
                    const std::byte* weights) const {
  // Handles on our buffers, not copies. Making them takes microseconds, so a
  // thread keeps those of the primitive that it ran last.
  thread_local struct {
    std::weak_ptr<const State> owner;
    dnnl::memory from, to, spare, weights;
  } last;
  if (last.owner.lock() != state_) {
    last = {state_,
            {state_->source, Engine(), nullptr},
            {state_->destination, Engine(), nullptr},
            {state_->scratch, Engine(), nullptr},
            {state_->weights, Engine(), nullptr}};
  }
  last.from.set_data_handle(const_cast<std::byte*>(source));
  last.to.set_data_handle(destination);
  last.spare.set_data_handle(scratch);
  if (weights != nullptr) {
    last.weights.set_data_handle(const_cast<std::byte*>(weights));
  }
  const dnnl_exec_arg_t args[] = {{DNNL_ARG_SRC, last.from.get()},
                                  {DNNL_ARG_DST, last.to.get()},
                                  {DNNL_ARG_SCRATCHPAD, last.spare.get()},
                                  {DNNL_ARG_WEIGHTS, last.weights.get()}};
  CHECK_EQ(dnnl_primitive_execute(state_->primitive.get(),
                                  Stream::On(pool, state_->min_tasks),
                                  std::size(args) - (weights == nullptr), args),
           dnnl_success);
}

bool UsesAvx512() { return Uses(dnnl_cpu_isa_avx512_core); }

bool UsesVnni() {
  return Uses(dnnl_cpu_isa_avx512_core_vnni) || Uses(dnnl_cpu_isa_avx2_vnni);
}

}  // namespace tensord::onednn
