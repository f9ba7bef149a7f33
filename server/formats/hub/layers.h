// PyTorch's layers, with their weights found by name.

#ifndef TENSORD_SERVER_FORMATS_HUB_LAYERS_H_
#define TENSORD_SERVER_FORMATS_HUB_LAYERS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/elementwise/elementwise.h"
#include "server/formats/common/emitter.h"
#include "server/formats/common/model.h"
#include "server/formats/hub/settings.h"

namespace tensord::formats::hub {

enum class Nonlinearity {
  kNone,
  kRelu,
  kGelu,
  kGeluTanh,
  kSilu,
  kTanh,
  kSigmoid
};

// From its name in transformers, "gelu_new", or in torch, "torch.nn.Tanh".
Nonlinearity ReadNonlinearity(const Settings& name, Nonlinearity otherwise);

// Each `name` is a module's: "encoder.layer.0.output.dense". Images have their
// channels last.
class Layers : public Emitter {
 public:
  // NOT_FOUND for a weight that the model lacks.
  using FindWeight =
      absl::FunctionRef<absl::StatusOr<Constant>(const std::string&)>;

  Layers(GraphBuilder& builder, FindWeight find)
      : Emitter(builder), find_(find) {}

  Expr Weight(const std::string& name) const;

  Expr Embedding(const std::string& name, const Expr& ids) const;
  Expr Linear(const std::string& name, const Expr& x, bool bias = true) const;
  Expr LayerNorm(const std::string& name, const Expr& x, double epsilon) const;
  Expr BatchNorm(const std::string& name, const Expr& x) const;
  Expr Conv2d(const std::string& name, const Expr& x, int64_t stride,
              int64_t padding) const;
  Expr Activate(Nonlinearity kind, const Expr& x) const;

  // Of [batch, tokens, heads * depth]. `bias` is added to the scores.
  Expr Attention(const Expr& query, const Expr& keys, const Expr& values,
                 int64_t heads,
                 const std::optional<Expr>& bias = std::nullopt) const;

  Expr Sum(const Expr& a, const Expr& b) const {
    return Map(ElementOp::kAdd, {a, b});
  }

  // [batch, tokens, width] to [batch, width].
  Expr TokenAt(const Expr& x, int64_t position) const;

 private:
  FindWeight find_;
};

// A network that is described by its config.json, and has no graph in its file.
struct Architecture {
  std::string prefix;  // That the names of its weights may have: "bert.".
  Signature signature;
  std::vector<TensorType> example;  // See Model::ExampleInputs().
  std::function<absl::StatusOr<Values>(const Layers&, const Values& inputs)>
      build;
};

inline constexpr int64_t kMaxLayers = 256;
inline constexpr int64_t kMaxWidth = 1 << 20;

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_LAYERS_H_
