// What a reader makes of a model file.

#ifndef TENSORD_SERVER_FORMATS_COMMON_MODEL_H_
#define TENSORD_SERVER_FORMATS_COMMON_MODEL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "kernels/core/tensor_type.h"
#include "server/formats/common/outline.h"
#include "server/graph/ir/builder.h"
#include "server/media/image/pixels.h"

namespace tensord {

// One of a model's inputs or outputs, as its file declares it.
struct Port {
  static constexpr int64_t kAnyLength = -1;

  std::string name;
  std::vector<std::string> aliases;  // Further names that it answers to.
  DType dtype = DType::kFloat32;
  std::optional<Dims> shape;  // Nothing if even the rank is unknown.
  std::optional<Quantization> quantization;

  // An input that the model has a default for.
  bool optional = false;

  enum class Content {
    kNumbers,
    kText,           // Strings of UTF-8. For it and the next, `dtype` is uint8.
    kFiles,          // Strings of any bytes.
    kPixelsOrFiles,  // Image files may stand in for its last three axes.
  };
  Content content = Content::kNumbers;
  // Whether `type` has its element type, its rank and each of its fixed
  // lengths.
  bool Takes(const TensorType& type) const;

  bool is_strings() const {
    return content == Content::kText || content == Content::kFiles;
  }

  // Set if callers send an image file, and the model takes its pixels.
  std::optional<media::PixelFormat> decoder;

  // The names of an output's classes, by index. May be null.
  std::shared_ptr<const std::vector<std::string>> labels;
};

struct Signature {
  std::string platform;  // As the inference protocol reports it.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// As much of a model as one graph can hold. See server/graph/ir/cut.h.
struct Segment {
  Values outputs;  // For the cut, or if that is empty, those that are wanted.
  Cut cut;

  Graph Finish(GraphBuilder builder) &&;
};

// Limits that every reader applies.
inline constexpr int kMaxPorts = 64;  // Inputs, and outputs too.
// Of a model's own file, since both formats count in 31 bits.
inline constexpr int64_t kMaxFileBytes = int64_t{2047} << 20;
inline constexpr int64_t kMaxExternalBytes = int64_t{8} << 30;

// A model's shapes depend on its inputs', so it has no one graph: it builds one
// for each set of input types. Immutable and thread-safe. It holds all that it
// needs in memory, so its files may change or go.
class Model {
 public:
  virtual ~Model() = default;

  const Signature& signature() const { return signature_; }

  // Has been charged for the model's files. Null if nobody counts.
  MemoryAccount* account() const { return account_.get(); }
  // For a model that is built around this one.
  const std::shared_ptr<MemoryAccount>& shared_account() const {
    return account_;
  }

  // Adds the model's operations to `builder` and returns a value for each
  // output. There is an entry of `inputs` for each input, which agrees with its
  // port, or is nothing if that is optional. Errors name the node at fault.
  virtual absl::StatusOr<Values> Build(
      absl::Span<const std::optional<Value>> inputs,
      GraphBuilder& builder) const = 0;

  // The same for the output ports in `wanted`, but where a shape depends on
  // what is computed, it does not fail: it leaves the rest to a later segment.
  // That is built `after` this one's cut, and its `inputs` are the tensors
  // carried, with the shape inputs evaluated. By default no model is cut.
  virtual absl::StatusOr<Segment> BuildSegment(
      const Cut& after, absl::Span<const std::optional<Value>> inputs,
      absl::Span<const int> wanted, GraphBuilder& builder) const;

  // The type of each input in a usual request, if that is known. A model that
  // cannot be built for them does not load.
  virtual std::vector<TensorType> ExampleInputs() const { return {}; }

  // For TryModel(). The model must outlive it. An empty one passes any trial.
  virtual formats::Outline MakeOutline() const { return {}; }

 protected:
  explicit Model(Signature signature,
                 std::shared_ptr<MemoryAccount> account = nullptr)
      : signature_(std::move(signature)), account_(std::move(account)) {}

 private:
  Signature signature_;
  std::shared_ptr<MemoryAccount> account_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_COMMON_MODEL_H_
