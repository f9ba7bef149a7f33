#include "server/formats/onnx/segment.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/formats/onnx/lower.h"
#include "server/graph/ir/awaited.h"

namespace tensord::formats::onnx_format {
namespace {

using TensorIds = absl::Span<const TensorId>;

// Of one program's tensors. It never holds kOmitted.
class TensorSet {
 public:
  explicit TensorSet(const Program& program)
      : members_(program.initializers.size()) {}

  bool Has(TensorId id) const { return id != kOmitted && members_[id]; }
  bool HasAny(TensorIds ids) const {
    return std::ranges::any_of(ids, [&](TensorId id) { return Has(id); });
  }

  void Add(TensorIds ids) {
    for (const TensorId id : ids) {
      if (id != kOmitted) members_[id] = true;
    }
  }

 private:
  std::vector<bool> members_;
};

// What it takes to get some tensors, when others are given.
class Demand {
 public:
  Demand(const Program& program, TensorIds wanted, TensorSet given)
      : given_(std::move(given)), needed_(program) {
    needed_.Add(wanted);
    Trace(program.main);
  }

  bool Reads(TensorId id) const { return needed_.Has(id) && given_.Has(id); }

  bool Runs(const ProgramNode& node) const {
    return std::ranges::any_of(node.outputs, [&](TensorId id) {
      return needed_.Has(id) && !given_.Has(id);
    });
  }

 private:
  // It follows both branches of an If, so that it finds the same on either side
  // of a cut.
  void Trace(const Body& body) {
    for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
      if (!Runs(*node)) continue;
      needed_.Add(node->inputs);
      for (const NodeAttribute& attribute : node->attributes) {
        if (const Body* branch = std::get_if<Body>(&attribute.value)) {
          needed_.Add(branch->outputs);
          Trace(*branch);
        }
      }
    }
  }

  TensorSet given_;
  TensorSet needed_;
};

class SegmentLowerer final : public ProgramLowerer {
 public:
  SegmentLowerer(const Program& program, GraphBuilder& builder)
      : ProgramLowerer(program, builder),
        carried_(program),
        varying_(program),
        awaited_(program) {}

  absl::StatusOr<Segment> Run(const Cut& after,
                              absl::Span<const std::optional<Value>> inputs,
                              TensorIds wanted) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      const TensorId id = after.empty() ? program().inputs[i] : after[i].id;
      Write(id, *inputs[i]);
      varying_.Add({id});
    }
    if (!after.empty()) {
      carried_ = varying_;
      demand_.emplace(program(), wanted, carried_);
    }
    ABSL_RETURN_IF_ERROR(LowerNodes(program().main));
    if (AreReady(wanted)) return Segment{ReadAll(wanted), {}};
    return CutOff(wanted);
  }

  // For the branch of an If, which is put off if any of its results is.
  absl::StatusOr<Values> Lower(const Body& branch) override {
    ABSL_RETURN_IF_ERROR(LowerNodes(branch));
    if (AreReady(branch.outputs)) return ReadAll(branch.outputs);
    return absl::AbortedError("it goes on in a later segment");
  }

 private:
  bool AreReady(TensorIds ids) const {
    return std::ranges::all_of(
        ids, [&](TensorId id) { return id == kOmitted || CanRead(id); });
  }

  Values ReadAll(TensorIds ids) {
    Values values;
    for (const TensorId id : ids) values.push_back(Read(id));
    return values;
  }

  bool IsSmall(Value value) const {
    return builder().type(value).bytes() <= kMaxShapeInputBytes;
  }

  absl::Status LowerNodes(const Body& body) {
    for (const ProgramNode& node : body.nodes) {
      if ((demand_ && !demand_->Runs(node)) || !AreReady(node.inputs)) continue;
      absl::Status status = ProgramLowerer::Lower(node).status();
      if (status.ok() || absl::IsAborted(status)) continue;
      const std::optional<Value> value = AwaitedValue(status);
      if (!value || !Await(node, *value)) return status;
    }
    return absl::OkStatus();
  }

  // Has the next segment know `value`, which is an input of `node` or follows
  // from them. Returns false if it would know no more than this one.
  bool Await(const ProgramNode& node, Value value) {
    std::vector<TensorId> unknown;
    for (const TensorId id : node.inputs) {
      if (id == kOmitted) continue;
      if (Read(id) == value) {
        unknown = {id};
        break;
      }
      if (IsSmall(Read(id)) && !builder().ConstantOf(Read(id))) {
        unknown.push_back(id);
      }
    }
    awaited_.Add(unknown);
    return !unknown.empty();
  }

  // What is awaited counts as varying, since to lower it again would not help.
  void SpreadVarying(const Body& body) {
    for (const ProgramNode& node : body.nodes) {
      bool varies =
          varying_.HasAny(node.inputs) || awaited_.HasAny(node.outputs);
      for (const NodeAttribute& attribute : node.attributes) {
        if (const Body* branch = std::get_if<Body>(&attribute.value)) {
          SpreadVarying(*branch);
          varies |= varying_.HasAny(branch->outputs);
        }
      }
      if (varies) varying_.Add(node.outputs);
    }
  }

  Segment CutOff(TensorIds wanted) {
    SpreadVarying(program().main);
    const TensorId tensors =
        static_cast<TensorId>(program().initializers.size());
    TensorSet computed(program());
    for (TensorId id = 0; id < tensors; ++id) {
      if (varying_.Has(id) && CanRead(id)) computed.Add({id});
    }
    const Demand rest(program(), wanted, std::move(computed));
    Segment segment;
    for (TensorId id = 0; id < tensors; ++id) {
      if (!rest.Reads(id)) continue;
      const Value value = Read(id);
      // What is known here, such as a shape, stays known.
      const bool known = IsSmall(value) && builder().ConstantOf(value);
      segment.cut.push_back({id, known || awaited_.Has(id)});
      if (!carried_.Has(id)) segment.outputs.push_back(value);
    }
    return segment;
  }

  std::optional<Demand> demand_;  // The first segment lowers all that it can.
  TensorSet carried_;             // From the segment before.
  TensorSet varying_;             // What depends on this one's inputs.
  TensorSet awaited_;             // The next one's new shape inputs.
};

}  // namespace

absl::StatusOr<Segment> LowerSegment(
    const Program& program, const Cut& after,
    absl::Span<const std::optional<Value>> inputs, absl::Span<const int> wanted,
    GraphBuilder& builder) {
  std::vector<TensorId> ids;
  ids.reserve(wanted.size());
  for (const int port : wanted) ids.push_back(program.main.outputs[port]);
  return SegmentLowerer(program, builder).Run(after, inputs, ids);
}

}  // namespace tensord::formats::onnx_format
