add_executable(peak_bench peak_bench.cc)
target_link_libraries(peak_bench PRIVATE kernels_core)
