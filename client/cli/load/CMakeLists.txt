tensord_library(client_cli absl::any_invocable rt)
# gRPC does the heavy work, so more optimisation would only lengthen the build.
target_compile_options(client_cli_load PRIVATE -O1)
find_path(BEAST_INCLUDE boost/beast/version.hpp REQUIRED)
target_include_directories(client_cli_load SYSTEM PRIVATE ${BEAST_INCLUDE})
# GCC takes a coroutine's frame for a type that a header declares.
set_source_files_properties(http_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
