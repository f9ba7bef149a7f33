// The JSON files of a hub folder.

#ifndef TENSORD_SERVER_FORMATS_HUB_SETTINGS_H_
#define TENSORD_SERVER_FORMATS_HUB_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord::formats::hub {

inline constexpr int64_t kMaxSettingsBytes = 64 << 20;

// One value in such a file; a missing one is null. A getter that meets the
// wrong type returns something harmless and notes an error, which names the
// file and the key. So a reader checks status() once, before it acts. Not
// thread-safe.
class Settings {
 public:
  // Null if there is no such file.
  static absl::StatusOr<Settings> Read(const std::filesystem::path& folder,
                                       const std::string& name);
  static absl::StatusOr<Settings> Parse(std::string_view text,
                                        std::string_view name);

  Settings operator[](std::string_view key) const;

  // This, or `other` if this is null.
  Settings Or(const Settings& other) const { return is_null() ? other : *this; }

  bool is_null() const;
  bool is_number() const;
  bool is_text() const;
  bool is_list() const;
  bool is_truthy() const;  // As in Python.

  // Without an argument, the value is required.
  bool Flag(bool otherwise) const;
  int64_t Integer(int64_t least, int64_t most) const;
  int64_t Integer(int64_t least, int64_t most, int64_t otherwise) const {
    return is_null() ? otherwise : Integer(least, most);
  }
  double Real() const;
  double Real(double otherwise) const { return is_null() ? otherwise : Real(); }
  std::string Text() const;
  std::string Text(std::string_view otherwise) const {
    return is_null() ? std::string(otherwise) : Text();
  }

  // Both are empty for null.
  std::vector<Settings> Items() const;
  std::vector<std::pair<std::string, Settings>> Entries() const;

  // Notes that the value is not `rule`: "a power of two".
  void Reject(std::string_view rule) const;

  // Notes that the value asks for what tensord lacks.
  void Refuse(std::string_view advice = "") const;

  // Refuses each truthy entry whose key is not among `known`.
  void RefuseOthers(absl::Span<const std::string_view> known) const;

  // The first error that was noted anywhere in the file.
  absl::Status status() const;

 private:
  struct File;

  Settings(std::shared_ptr<File> file, const nlohmann::json* value,
           std::string path)
      : file_(std::move(file)), value_(value), path_(std::move(path)) {}

  std::string Describe() const;

  std::shared_ptr<File> file_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_SETTINGS_H_
