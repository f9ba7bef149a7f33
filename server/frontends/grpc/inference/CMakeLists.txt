tensord_library(
  server_runtime server_serving_repository server_serving_shared_memory
  server_frontends_grpc_transport)
target_compile_definitions(server_frontends_grpc_inference PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")
