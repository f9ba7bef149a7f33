tensord_library(
  server_execution server_rpc_transport server_steps utf8_range::utf8_validity)
