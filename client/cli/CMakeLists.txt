tensord_library(client_cpp nlohmann_json::nlohmann_json absl::absl_check absl::str_format)
# Only the loops over elements repay the optimiser's time.
set_source_files_properties(
  command_line.cc input.cc json.cc main.cc model_commands.cc step_commands.cc step_syntax.cc
  PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(client_cli PRIVATE CLI11::CLI11)

add_subdirectory(load)

add_executable(tensorctl main.cc)
target_link_libraries(tensorctl PRIVATE client_cli_load absl::log_globals absl::log_initialize)
target_compile_definitions(client_cli PRIVATE TENSORD_VERSION="${PROJECT_VERSION}")
