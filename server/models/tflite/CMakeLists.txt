find_package(flatbuffers CONFIG REQUIRED)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/schema_generated.h DEPENDS ${schema}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${schema})
add_custom_target(tflite_schema DEPENDS ${generated}/schema_generated.h)
add_dependencies(protos tflite_schema)

tensord_library(server_models_common)
add_dependencies(server_models_tflite tflite_schema)
target_include_directories(server_models_tflite SYSTEM PRIVATE ${generated})
target_link_libraries(server_models_tflite PRIVATE flatbuffers::flatbuffers)
# As for server_models_common.
target_compile_options(server_models_tflite PRIVATE -Og)
