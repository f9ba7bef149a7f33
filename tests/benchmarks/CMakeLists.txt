add_library(kernel_contest STATIC contest.cc)
target_link_libraries(kernel_contest PUBLIC server_formats_steps server_graph_plan)

add_executable(kernel_bench kernel_bench.cc)
target_link_libraries(kernel_bench PRIVATE kernel_contest absl::flags absl::flags_parse)

add_executable(kernel_worker kernel_worker.cc)
target_link_libraries(kernel_worker PRIVATE
  kernel_contest server_formats_onnx server_runtime_scheduler)

add_subdirectory(networks)
add_subdirectory(serving)
