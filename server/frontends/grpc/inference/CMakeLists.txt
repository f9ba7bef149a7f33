tensord_library(
  protos_explain server_serving_inference
  server_frontends_grpc_transport)
target_compile_definitions(server_frontends_grpc_inference PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")
