find_package(ONNX 1.22 CONFIG REQUIRED)
tensord_test(server_formats_onnx ONNX::onnx_proto protobuf::libprotobuf)
