// The networks that are built from their config.json.

#ifndef TENSORD_SERVER_FORMATS_HUB_ARCHITECTURES_H_
#define TENSORD_SERVER_FORMATS_HUB_ARCHITECTURES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "server/formats/hub/layers.h"
#include "server/formats/hub/settings.h"

namespace tensord::formats::hub {

// Each notes its errors in `config`. With a `head` it gives "logits".

// Nothing unless it is a BERT, RoBERTa, XLM-R, CamemBERT, DistilBERT or MPNet.
// It has no mask, since it never sees padding.
std::optional<Architecture> DescribeEncoder(const Settings& config, bool head);

// The most tokens that an encoder has positions for, if `config` says.
std::optional<int64_t> MaxPositions(const Settings& config);

Architecture DescribeResNet(const Settings& config, bool head);
Architecture DescribeVit(const Settings& config, bool head);

// A port of FLOAT32 with a batch axis before `shape`.
inline Port BatchPort(std::string name, Dims shape) {
  shape.insert(shape.begin(), Port::kAnyLength);
  return {.name = std::move(name), .shape = std::move(shape)};
}

// As transformers counts them.
inline int64_t CountLabels(const Settings& config) {
  const auto named = std::ssize(config["id2label"].Entries());
  return named > 0 ? named : config["num_labels"].Integer(1, kMaxWidth, 2);
}

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_ARCHITECTURES_H_
