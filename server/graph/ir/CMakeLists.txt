tensord_library(kernels_core absl::cord absl::flat_hash_map)
