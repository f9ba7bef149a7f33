tensord_library(kernels_copy server_scheduler gRPC::grpc++ protobuf::libprotobuf)
