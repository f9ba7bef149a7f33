tensord_library(base
  absl::flat_hash_map absl::log absl::log_globals absl::log_initialize
  absl::log_sink_registry absl::statusor absl::strings absl::synchronization
  absl::time nlohmann_json::nlohmann_json prometheus-cpp::core)

add_subdirectory(tracing)
