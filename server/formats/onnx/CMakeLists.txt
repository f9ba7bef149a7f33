find_package(ONNX 1.22 CONFIG REQUIRED)
tensord_library(server_formats_common)
target_link_libraries(server_formats_onnx PRIVATE
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
# As for server_formats_common.
target_compile_options(server_formats_onnx PRIVATE -Og)
