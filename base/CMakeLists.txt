tensord_library(absl::status absl::status_macros absl::statusor absl::strings
  utf8_range::utf8_validity)
