tensord_library(kernels server_graph_ir absl::btree absl::int128 utf8_range::utf8_validity)
# The readers run once for each model or plan, never for each request, so full
# optimisation would only lengthen the build.
target_compile_options(server_formats_common PRIVATE -Og)
