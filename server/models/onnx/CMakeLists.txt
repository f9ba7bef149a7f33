find_package(ONNX 1.22 CONFIG REQUIRED)
tensord_library(server_models_common)
target_link_libraries(server_models_onnx PRIVATE
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
# As for server_models_common.
target_compile_options(server_models_onnx PRIVATE -Og)
