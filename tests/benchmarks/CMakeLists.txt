add_executable(kernel_bench kernel_bench.cc)
target_link_libraries(kernel_bench PRIVATE server_steps absl::flags absl::flags_parse)
# Until every family has its kernels.
target_link_options(kernel_bench PRIVATE -no-pie -Wl,--unresolved-symbols=ignore-all)
