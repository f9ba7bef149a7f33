tensord_library(client_cli absl::any_invocable rt)
# gRPC does the heavy work, so more optimisation would only lengthen the build.
target_compile_options(client_cli_load PRIVATE -O1)
