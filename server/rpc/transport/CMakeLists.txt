tensord_library(
  protos_health protos_reflection server_rpc_wire server_telemetry
  absl::flat_hash_map absl::random_random OpenSSL::SSL)
