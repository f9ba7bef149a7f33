tensord_library(base
  absl::check absl::function_ref absl::inlined_vector absl::span absl::status
  absl::status_macros absl::statusor absl::str_format absl::strings hwy::hwy)

# Highway compiles each SIMD source once for each target. These are the ones we
# keep, besides the architecture's baseline. The AVX-512 one is that of Ice Lake
# and Zen 4, which can shuffle bytes across a vector; older CPUs run AVX2.
target_compile_definitions(kernels_core PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3_DL|HWY_AVX2|HWY_SSE2|HWY_NEON_WITHOUT_AES|HWY_EMU128|HWY_SCALAR))")
