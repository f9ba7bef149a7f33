tensord_library(
  server_execution server_models_repository server_rpc_shared_memory
  server_rpc_transport)
target_compile_definitions(server_rpc_inference PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")
