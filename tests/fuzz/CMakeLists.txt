# Without libFuzzer these are only compiled on demand, for the linter's sake.
function(tensord_fuzzer name source)
  if(TENSORD_FUZZ)
    add_executable(${name}_fuzzer ${source})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
endfunction()

tensord_fuzzer(npy npy_fuzzer.cc client_cpp)

tensord_fuzzer(request request_fuzzer.cc server_frontends_grpc_inference server_frontends_grpc_native)
target_compile_definitions(request_fuzzer PRIVATE
  MODELS="${PROJECT_SOURCE_DIR}/tests/data/models")

tensord_fuzzer(onnx model_fuzzer.cc server_formats_onnx server_graph_plan)
tensord_fuzzer(tflite model_fuzzer.cc server_formats_tflite server_graph_plan)
target_compile_definitions(tflite_fuzzer PRIVATE FUZZ_TFLITE)

tensord_fuzzer(http http_fuzzer.cc server_frontends_http_api)
tensord_fuzzer(image image_fuzzer.cc server_media_image)
tensord_fuzzer(tokenizer tokenizer_fuzzer.cc server_formats_hub)
tensord_fuzzer(safetensors safetensors_fuzzer.cc server_formats_hub)
