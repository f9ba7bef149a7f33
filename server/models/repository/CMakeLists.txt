tensord_library(
  protos_inference server_models_onnx server_models_tflite server_telemetry
  utf8_range::utf8_validity)
