find_package(ZLIB REQUIRED)

tensord_library(
  protos_health protos_reflection server_frontends_common server_frontends_grpc_wire
  server_runtime_scheduler server_serving_access server_telemetry
  absl::cleanup absl::flat_hash_map absl::synchronization
  OpenSSL::SSL ZLIB::ZLIB)
