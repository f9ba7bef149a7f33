tensord_library(
  protos_inference server_formats_onnx server_formats_tflite server_runtime
  utf8_range::utf8_validity)
