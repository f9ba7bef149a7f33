find_package(flatbuffers CONFIG REQUIRED)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/schema_generated.h DEPENDS ${schema}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${schema})
add_custom_target(tflite_schema DEPENDS ${generated}/schema_generated.h)
add_dependencies(generated_headers tflite_schema)

tensord_library(server_formats_common)
add_dependencies(server_formats_tflite tflite_schema)
target_include_directories(server_formats_tflite SYSTEM PRIVATE ${generated})
target_link_libraries(server_formats_tflite PRIVATE flatbuffers::flatbuffers)
# As for server_formats_common.
target_compile_options(server_formats_tflite PRIVATE -Og)
