tensord_library(kernels_core kernels_onednn kernels_simd)

# The compiler vectorises these files' loops, once it may evaluate both sides of
# a choice between floats.
set_source_files_properties(log_sum_exp.cc steps.cc PROPERTIES
  COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
