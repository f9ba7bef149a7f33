tensord_library(
  protos_inference protos_native gRPC::grpc++ absl::cord absl::span absl::status
  absl::status_macros absl::statusor absl::strings absl::synchronization absl::time
  OpenSSL::SSL)

# gRPC does the heavy work, so more optimisation would only lengthen the build.
target_compile_options(client_cpp PRIVATE -O1)

# `cmake --install build --component client` exports it for find_package.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME client)
set_target_properties(client_cpp PROPERTIES EXPORT_NAME client)
target_compile_features(client_cpp INTERFACE cxx_std_20)
install(TARGETS client_cpp protos_inference protos_native EXPORT tensord-targets
  ARCHIVE DESTINATION lib/tensord
  INCLUDES DESTINATION include include/tensord)
install(FILES package/client.h DESTINATION include/tensord)
install(FILES channel.h client.h dtype.h models.h npy.h options.h steps.h tensor.h
  DESTINATION include/tensord/client/cpp)
install(FILES ${PROJECT_BINARY_DIR}/protos/tensord/v1/tensord.pb.h
  DESTINATION include/tensord/v1)
install(EXPORT tensord-targets NAMESPACE tensord:: DESTINATION lib/cmake/tensord)
write_basic_package_version_file(tensord-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES
  package/tensord-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tensord-config-version.cmake
  DESTINATION lib/cmake/tensord)
