tensord_library(kernels_core kernels_onednn kernels_simd absl::flat_hash_map)
