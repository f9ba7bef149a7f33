#include "server/formats/hub/checkpoint.h"

#include <limits>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/hub/safetensors.h"

namespace tensord::formats::hub {
namespace {

using Weights = absl::flat_hash_map<std::string, Constant>;

class Checkpoint final : public Model {
 public:
  Checkpoint(Architecture architecture, Weights weights,
             std::shared_ptr<MemoryAccount> account)
      : Model(architecture.signature, std::move(account)),
        architecture_(std::move(architecture)),
        weights_(std::move(weights)) {}

  absl::StatusOr<Values> Build(absl::Span<const std::optional<Value>> inputs,
                               GraphBuilder& builder) const override {
    Values values;
    for (const std::optional<Value>& input : inputs)
      values.push_back(input.value());
    const auto find = [&](const std::string& name) -> absl::StatusOr<Constant> {
      return weights_.at(name);
    };
    return architecture_.build(Layers(builder, find), values);
  }

  std::vector<TensorType> ExampleInputs() const override {
    return architecture_.example;
  }

 private:
  const Architecture architecture_;
  const Weights weights_;
};

absl::StatusOr<Constant> ReadWeight(const Safetensors& file,
                                    const std::string& prefix,
                                    const std::string& name) {
  // The first BERTs came from TensorFlow, and kept its words.
  const std::string old = absl::StrReplaceAll(
      name, {{"Norm.weight", "Norm.gamma"}, {"Norm.bias", "Norm.beta"}});
  for (const std::string& spelling : {name, prefix + name, old, prefix + old}) {
    if (file.Has(spelling)) return file.Read(spelling);
  }
  return absl::NotFoundError("model.safetensors: it lacks the weight " +
                             Quote(name));
}

absl::Status CheckWidth(const Port& port, const TensorType& type) {
  if (port.Takes(type)) return absl::OkStatus();
  return Invalid("the weights give ", Quote(port.name), " the shape ",
                 ToString(type.shape), ", but config.json says ",
                 ToString(*port.shape));
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Model>> ReadCheckpoint(
    Architecture architecture, const std::filesystem::path& safetensors,
    std::shared_ptr<MemoryAccount> account) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors file,
                        Safetensors::Open(safetensors, account.get()));
  Weights weights;
  absl::Status unread;
  const auto read = [&](const std::string& name) -> absl::StatusOr<Constant> {
    absl::StatusOr<Constant> weight =
        unread.ok() ? ReadWeight(file, architecture.prefix, name) : unread;
    if (weight.ok()) weights.emplace(name, *weight);
    unread = weight.status();
    return weight;
  };

  // This graph is never run. It shows which weights are needed.
  constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
  GraphBuilder builder({kUnlimited, kUnlimited});
  Values inputs;
  for (const TensorType& type : architecture.example) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), builder.AddInput(type));
  }
  const absl::StatusOr<Values> outputs =
      architecture.build(Layers(builder, read), inputs);
  ABSL_RETURN_IF_ERROR(unread);
  ABSL_RETURN_IF_ERROR(outputs.status()).SetPrepend()
      << "the weights do not fit config.json: ";
  for (size_t i = 0; i < outputs->size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckWidth(architecture.signature.outputs[i],
                                    builder.type((*outputs)[i])));
  }
  architecture.signature.platform = "safetensors";
  return std::make_unique<Checkpoint>(std::move(architecture),
                                      std::move(weights), std::move(account));
}

}  // namespace tensord::formats::hub
