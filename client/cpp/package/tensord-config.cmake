# find_package(tensord) defines the target tensord::client.

include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
find_dependency(Protobuf CONFIG)
find_dependency(OpenSSL)
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/tensord-targets.cmake)
