tensord_library(kernels_core kernels_simd)
tensord_interleave(simd_math.cc)
