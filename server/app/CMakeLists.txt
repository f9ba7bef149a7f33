tensord_library(server_rpc_inference server_rpc_native CLI11::CLI11)
target_compile_definitions(server_app PRIVATE
  TENSORD_VERSION="${PROJECT_VERSION}")
# A large header, for code that runs once.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)

add_executable(tensord main.cc)
target_link_libraries(tensord PRIVATE server_app)
