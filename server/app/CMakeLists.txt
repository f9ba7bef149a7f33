tensord_library(
  server_frontends_grpc_inference server_frontends_grpc_native
  server_frontends_http_api server_serving_ensemble CLI11::CLI11)
target_compile_definitions(server_app PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")

add_executable(tensord main.cc)
target_link_libraries(tensord PRIVATE server_app)
