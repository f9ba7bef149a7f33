tensord_library(server_graph absl::btree absl::int128 utf8_range::utf8_validity)
# The readers run once for each model or plan, never for each request, so full
# optimisation would only lengthen the build.
target_compile_options(server_models_common PRIVATE -Og)
