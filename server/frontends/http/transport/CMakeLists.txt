find_path(BEAST_INCLUDE boost/beast/version.hpp REQUIRED)
find_package(ZLIB REQUIRED)
tensord_library(
  server_frontends_common server_runtime_memory server_runtime_scheduler
  server_serving_access server_telemetry absl::cleanup)
target_link_libraries(server_frontends_http_transport PRIVATE ZLIB::ZLIB)
target_include_directories(server_frontends_http_transport SYSTEM PRIVATE ${BEAST_INCLUDE})
# GCC takes a coroutine's frame for a type that a header declares.
target_compile_options(server_frontends_http_transport PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
