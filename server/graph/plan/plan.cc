#include "server/graph/plan/plan.h"

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "base/status.h"

namespace tensord {

absl::Status Plan::Run(const KernelArgs& args,
                       absl::Span<Clock::duration> times) const {
  for (size_t next = 0; next < stages_.size();) {
    ABSL_RETURN_IF_ERROR(RunLayer(args, next, times));
  }
  return absl::OkStatus();
}

absl::Status Plan::RunLayer(const KernelArgs& args, size_t& next,
                            absl::Span<Clock::duration> times) const {
  while (next < stages_.size()) {
    const size_t i = next++;
    if (stages_[i].kernel == nullptr) continue;
    const auto start = times.empty() ? Clock::time_point() : Clock::now();
    ABSL_RETURN_IF_ERROR(RunStage(stages_[i], args));
    // A kernel that stopped leaves anything in its outputs.
    if (args.pool.stop_requested()) return Cancelled();
    if (!times.empty()) times[i] = Clock::now() - start;
    if (!stages_[i].weights.empty()) break;
  }
  return absl::OkStatus();
}

absl::Span<const char> Plan::UpcomingWeights(size_t next) const {
  for (int layers = 0; next < stages_.size(); ++next) {
    if (!stages_[next].weights.empty() && ++layers == 2)
      return stages_[next].weights;
  }
  return {};
}

absl::Status Plan::RunStage(const Stage& stage, const KernelArgs& args) const {
  using enum Place::Region;
  const auto writable = [&](Place place) {
    return place.region == kOutput ? args.outputs[place.index]
                                   : args.scratch + place.index;
  };
  const auto readable = [&](Place place) -> const std::byte* {
    if (place.region == kInput) return args.inputs[place.index];
    if (place.region == kConstant) return constants_[place.index].data();
    return writable(place);
  };
  absl::InlinedVector<const std::byte*, 8> inputs;
  absl::InlinedVector<std::byte*, 2> outputs;
  for (const Place place : stage.inputs) inputs.push_back(readable(place));
  for (const Place place : stage.outputs) outputs.push_back(writable(place));
  InlinePool alone(&args.pool);
  const KernelArgs stage_args{inputs, outputs,
                              args.scratch + stage.scratch_offset,
                              stage.splits ? args.pool : alone, args.upcoming};
  ABSL_RETURN_IF_ERROR(stage.kernel->Check(stage_args)).SetPrepend()
      << (stage.contexts.empty() ? "" : stage.contexts.back());
  stage.kernel->Run(stage_args);
  return absl::OkStatus();
}

}  // namespace tensord
