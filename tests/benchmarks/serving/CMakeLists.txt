add_executable(floor_server floor_server.cc)
target_link_libraries(floor_server PRIVATE tensord_options gRPC::grpc++)
