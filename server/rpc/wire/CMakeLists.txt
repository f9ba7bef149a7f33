tensord_library(server_scheduler gRPC::grpc++ protobuf::libprotobuf)
