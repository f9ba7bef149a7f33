#include "server/formats/hub/settings.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/common/text_file.h"

namespace tensord::formats::hub {

struct Settings::File {
  std::string name;
  nlohmann::json root;
  const nlohmann::json null;
  absl::Status status;
};

absl::StatusOr<Settings> Settings::Read(const std::filesystem::path& folder,
                                        const std::string& name) {
  std::error_code ignored;
  if (!std::filesystem::exists(
          std::filesystem::symlink_status(folder / name, ignored)))
    return Parse("null", name);
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        ReadTextFile(folder / name, kMaxSettingsBytes),
                        _.SetPrepend() << Printable(name) << ": ");
  return Parse(text, name);
}

absl::StatusOr<Settings> Settings::Parse(std::string_view text,
                                         std::string_view name) {
  auto file = std::make_shared<File>();
  file->name = Printable(name);
  try {
    file->root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view why = error.what();  // After the exception's id.
    return Invalid(file->name, ": ",
                   Printable(why.substr(why.find(' ') + 1), 256));
  }
  return Settings(file, &file->root, "");
}

Settings Settings::operator[](std::string_view key) const {
  if (!is_null() && !value_->is_object()) Reject("an object");
  const auto found = value_->find(key);
  return {file_, found == value_->end() ? &file_->null : &*found,
          absl::StrCat(path_, path_.empty() ? "" : ".", key)};
}

bool Settings::is_null() const { return value_->is_null(); }
bool Settings::is_number() const { return value_->is_number(); }
bool Settings::is_text() const { return value_->is_string(); }
bool Settings::is_list() const { return value_->is_array(); }

bool Settings::is_truthy() const {
  if (value_->is_boolean()) return Flag(false);
  if (is_number()) return Real() != 0;
  return is_text() ? !Text().empty() : !value_->empty();
}

bool Settings::Flag(bool otherwise) const {
  if (value_->is_boolean()) return value_->get<bool>();
  if (!is_null()) Reject("true or false");
  return otherwise;
}

int64_t Settings::Integer(int64_t least, int64_t most) const {
  const double number = is_number() ? Real() : NAN;
  if (number == std::floor(number) && number >= static_cast<double>(least) &&
      number <= static_cast<double>(most)) {
    return static_cast<int64_t>(number);
  }
  Reject(absl::StrCat("a whole number from ", least, " to ", most));
  return least;
}

double Settings::Real() const {
  if (is_number()) return value_->get<double>();
  Reject("a number");
  return 1;
}

std::string Settings::Text() const {
  if (is_text()) return value_->get<std::string>();
  Reject("a string");
  return "";
}

std::vector<Settings> Settings::Items() const {
  std::vector<Settings> items;
  if (!is_list()) {
    if (!is_null()) Reject("a list");
    return items;
  }
  items.reserve(value_->size());
  for (const nlohmann::json& item : *value_) {
    items.push_back(
        {file_, &item, absl::StrCat(path_, "[", items.size(), "]")});
  }
  return items;
}

std::vector<std::pair<std::string, Settings>> Settings::Entries() const {
  std::vector<std::pair<std::string, Settings>> entries;
  if (!value_->is_object()) {
    if (!is_null()) Reject("an object");
    return entries;
  }
  entries.reserve(value_->size());
  for (const auto& entry : value_->items())
    entries.emplace_back(entry.key(), (*this)[entry.key()]);
  return entries;
}

void Settings::Reject(std::string_view rule) const {
  if (file_->status.ok())
    file_->status = Invalid(Describe(), ", but must be ", rule);
}

void Settings::Refuse(std::string_view advice) const {
  if (!file_->status.ok()) return;
  file_->status = absl::UnimplementedError(
      absl::StrCat(Describe(), ", which is not supported",
                   advice.empty() ? "" : "; ", advice));
}

void Settings::RefuseOthers(absl::Span<const std::string_view> known) const {
  for (const auto& [key, value] : Entries()) {
    if (value.is_truthy() && !absl::c_linear_search(known, key)) value.Refuse();
  }
}

absl::Status Settings::status() const { return file_->status; }

std::string Settings::Describe() const {
  std::string value = is_list() ? "a list" : "an object";
  if (is_null()) {
    value = "missing";
  } else if (value_->is_primitive()) {
    value = is_text() ? Quote(Text()) : value_->dump();
  }
  return absl::StrCat(file_->name, ": ",
                      path_.empty() ? "it" : Printable(path_), " is ", value);
}

}  // namespace tensord::formats::hub
