#include "server/frontends/grpc/inference/planning.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "server/graph/ir/builder.h"

namespace tensord::rpc::oip {
namespace {

template <typename T>
void AppendBytes(absl::Span<const T> values, std::string& key) {
  key.append(reinterpret_cast<const char*>(values.data()),
             values.size() * sizeof(T));
}

class Planning {
 public:
  Planning(const ServedModel& served, const Binding& binding)
      : served_(served), binding_(binding), elements_(binding.inputs.size()) {}

  // Names all that the plan depends on, if `settings` has a bit for each input
  // whose elements it does.
  absl::StatusOr<std::string> Key(uint64_t settings) {
    std::string key = served_.key_prefix;
    AppendBytes<uint64_t>({settings}, key);
    key.push_back(static_cast<char>(binding_.outputs.size()));
    for (const Binding::Output& output : binding_.outputs) {
      key.push_back(static_cast<char>(output.port));
    }
    for (size_t i = 0; i < binding_.inputs.size(); ++i) {
      const Binding::Input& input = binding_.inputs[i];
      key.push_back(static_cast<char>(input.port));
      key.push_back(static_cast<char>(input.type.rank()));
      AppendBytes<int64_t>(input.type.shape, key);
      if ((settings >> input.port & 1) &&
          input.type.bytes() <= kMaxShapeInputBytes) {
        ABSL_ASSIGN_OR_RETURN(const auto elements, Elements(i));
        AppendBytes(elements, key);
      }
    }
    return key;
  }

  // Also adds to the model's settings those that this graph has.
  absl::StatusOr<Graph> Build(const Limits& limits) {
    GraphBuilder builder(limits);
    std::vector<std::optional<Value>> inputs(served_.signature.inputs.size());
    for (size_t i = 0; i < binding_.inputs.size(); ++i) {
      const Binding::Input& input = binding_.inputs[i];
      const auto read = [this, i](std::byte* out) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const auto elements, Elements(i));
        std::ranges::copy(elements, out);
        return absl::OkStatus();
      };
      ABSL_ASSIGN_OR_RETURN(inputs[input.port],
                            builder.AddInput(input.type, read),
                            _.SetPrepend() << About("input", input.name));
    }
    ABSL_ASSIGN_OR_RETURN(const Values all,
                          served_.model->Build(inputs, builder));
    for (const int position : builder.shape_inputs()) {
      served_.settings |= uint64_t{1} << binding_.inputs[position].port;
    }
    Values outputs;
    for (const Binding::Output& output : binding_.outputs) {
      outputs.push_back(all[output.port]);
    }
    return std::move(builder).Finish(std::move(outputs));
  }

 private:
  // Read only once: in shared memory they could change between the key and the
  // graph, and so leave a wrong plan in the cache for other callers.
  absl::StatusOr<absl::Span<const std::byte>> Elements(size_t input) {
    std::vector<std::byte>& elements = elements_[input];
    if (elements.empty()) {
      elements.resize(binding_.inputs[input].type.bytes());
      ABSL_RETURN_IF_ERROR(binding_.inputs[input].Read(elements.data()));
    }
    return elements;
  }

  const ServedModel& served_;
  const Binding& binding_;
  absl::InlinedVector<std::vector<std::byte>, 4> elements_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const ServedModel& served,
                                                    const Binding& binding,
                                                    Executor& executor) {
  Planning planning(served, binding);
  ABSL_ASSIGN_OR_RETURN(std::string key, planning.Key(served.settings));
  if (auto plan = executor.FindPlan(key)) return plan;
  ABSL_ASSIGN_OR_RETURN(const Graph graph, planning.Build(executor.limits()));
  ABSL_ASSIGN_OR_RETURN(key, planning.Key(served.settings));
  return executor.AddPlan(std::move(key), graph);
}

}  // namespace tensord::rpc::oip
