tensord_library(
  server_formats_onnx server_media_image server_media_text nlohmann_json::nlohmann_json)
# As for server_formats_common.
target_compile_options(server_formats_hub PRIVATE -Og)
# Vocabularies and weights are large enough to repay the optimiser.
set_source_files_properties(safetensors.cc settings.cc PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
