tensord_library(base
  absl::flat_hash_map absl::log absl::log_globals absl::log_initialize
  absl::log_sink_registry absl::statusor absl::strings absl::synchronization
  absl::time nlohmann_json::nlohmann_json prometheus-cpp::core)

# The target itself would compile in TLS and compression, which probes lack.
target_include_directories(server_telemetry SYSTEM PRIVATE
  $<TARGET_PROPERTY:httplib::httplib,INTERFACE_INCLUDE_DIRECTORIES>)
