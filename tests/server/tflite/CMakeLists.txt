find_package(flatbuffers CONFIG REQUIRED)

tensord_test(server_formats_tflite flatbuffers::flatbuffers)
target_compile_definitions(server_tflite_test PRIVATE
  TFLITE_SCHEMA="${PROJECT_SOURCE_DIR}/server/formats/tflite/schema.fbs"
  EXPORTED_MODELS="${PROJECT_SOURCE_DIR}/tests/data/models")
