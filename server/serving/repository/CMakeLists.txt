tensord_library(
  protos_inference server_formats_tflite server_runtime_pipeline
  utf8_range::utf8_validity)
