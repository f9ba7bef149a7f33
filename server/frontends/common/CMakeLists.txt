tensord_library(server_telemetry_tracing absl::log absl::random_random absl::synchronization OpenSSL::SSL)
