tensord_library(kernels_core absl::flat_hash_map)
