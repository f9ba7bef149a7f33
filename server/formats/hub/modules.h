// What sentence-transformers puts after an encoder: pooling, Dense and
// Normalize.

#ifndef TENSORD_SERVER_FORMATS_HUB_MODULES_H_
#define TENSORD_SERVER_FORMATS_HUB_MODULES_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "server/formats/common/emitter.h"
#include "server/formats/hub/settings.h"

namespace tensord::formats::hub {

// Makes one vector of a text's tokens. Immutable and thread-safe.
class Modules {
 public:
  // From modules.json; without that, it takes the mean. `account` may be null.
  static absl::StatusOr<Modules> Read(const std::filesystem::path& folder,
                                      MemoryAccount* account);

  // Keeps only the first so many numbers, after all else.
  void Truncate(int64_t width);

  bool pools_prompt() const { return pools_prompt_; }

  // [batch, tokens, width] to [batch, width], without the first `skipped`
  // tokens.
  Expr Apply(const Emitter& emit, Expr tokens, int64_t skipped) const;

  // For the log: "mean pooling, Normalize".
  const std::string& description() const { return description_; }

 private:
  using Stage = std::function<Expr(const Emitter&, const Expr&)>;

  absl::Status AddPooling(const Settings& config);
  absl::Status AddDense(const Settings& config,
                        const std::filesystem::path& folder,
                        MemoryAccount* account);

  std::vector<std::string> modes_;  // Of pooling. Their results are joined.
  std::vector<Stage> stages_;
  bool pools_prompt_ = true;
  std::string description_;
};

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_MODULES_H_
