tensord_library(client_cpp nlohmann_json::nlohmann_json absl::absl_check absl::str_format)
# gRPC does the heavy work, so more optimisation would only lengthen the build.
target_compile_options(client_cli PRIVATE -O1)
target_link_libraries(client_cli PRIVATE CLI11::CLI11 protos_explain)

add_subdirectory(load)

add_executable(tensorctl main.cc)
target_link_libraries(tensorctl PRIVATE client_cli_load absl::log_globals absl::log_initialize)
target_compile_definitions(client_cli PRIVATE TENSORD_VERSION="${PROJECT_VERSION}")
