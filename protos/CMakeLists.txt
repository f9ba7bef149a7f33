# What a linter needs of the build.
add_custom_target(generated_headers)

# One library of messages for each .proto file. The server and the client frame
# their calls themselves, so neither needs generated stubs.
function(tensord_protos name proto)
  add_library(${name} STATIC ${proto})
  protobuf_generate(TARGET ${name} IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
    OUT_VAR generated)
  add_custom_target(${name}_sources DEPENDS ${generated})
  add_dependencies(${name} ${name}_sources)
  add_dependencies(generated_headers ${name}_sources)
  target_include_directories(${name} SYSTEM PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
  # Newer Clangs mangle a constructor of absl::Cord as GCC, which built it, does not.
  target_compile_options(${name} PUBLIC
    $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fclang-abi-compat=17>)
endfunction()

tensord_protos(protos_native tensord/v1/tensord.proto)

tensord_protos(protos_inference inference/inference.proto)
tensord_protos(protos_explain tensord/v1/explain.proto)
target_link_libraries(protos_explain PUBLIC protos_inference)
tensord_protos(protos_health grpc/health/v1/health.proto)
tensord_protos(protos_reflection grpc/reflection/v1/reflection.proto)
