tensord_library(server_serving_inference)
target_compile_definitions(server_frontends_protocol PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")
