tensord_library(kernels_copy server_runtime_memory
  gRPC::grpc++ protobuf::libprotobuf)
