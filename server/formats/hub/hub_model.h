// A hub folder's network, and how to get to it from an image or a text.

#ifndef TENSORD_SERVER_FORMATS_HUB_HUB_MODEL_H_
#define TENSORD_SERVER_FORMATS_HUB_HUB_MODEL_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/formats/common/model.h"
#include "server/media/image/processor.h"
#include "server/media/text/tokenizer.h"

namespace tensord {

struct ImageFrontEnd {
  media::ImageProcessor processor;
  int pixels = 0;           // The network's ports.
  std::optional<int> mask;  // Of INT64, [batch, height, width].
};

// A mask of ones says the same at any size, so it has the one that `port`
// wants.
inline TensorType MaskType(const Port& port, media::Size image) {
  TensorType type = {DType::kInt64, {1, image.height, image.width}};
  for (size_t axis = 1;
       port.shape && axis < std::min(port.shape->size(), type.shape.size());
       ++axis) {
    if ((*port.shape)[axis] != Port::kAnyLength)
      type.shape[axis] = (*port.shape)[axis];
  }
  return type;
}

struct TextFrontEnd {
  // What an input of the network holds for each token. It is INT64 or INT32.
  enum class Role { kIds, kMask, kTypes, kPositions };

  struct Prompt {
    std::string text;  // Goes before the caller's.
    int output = 0;    // The network's port that has the answer.
  };

  media::Tokenizer tokenizer;
  int64_t max_tokens = 0;
  std::vector<Role> inputs;
  bool uses_types = true;                              // Else they are all 0.
  std::map<std::string, Prompt, std::less<>> prompts;  // "" is the default.
};

struct HubModel {
  Signature signature;  // As callers see it.
  std::variant<ImageFrontEnd, TextFrontEnd> front_end;
  std::unique_ptr<const Model> network;

  // For an ONNX file, its own ports, which are the first of the network's.
  std::optional<Signature> bare;

  std::string description;  // What was inferred, for the log.
};

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_HUB_HUB_MODEL_H_
