tensord_library(kernels absl::flat_hash_map absl::synchronization)
