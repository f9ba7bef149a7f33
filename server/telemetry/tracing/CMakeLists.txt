find_package(opentelemetry-cpp CONFIG REQUIRED COMPONENTS exporters_otlp_grpc)
tensord_library(server_telemetry)
target_link_libraries(server_telemetry_tracing PRIVATE
  opentelemetry-cpp::otlp_grpc_exporter opentelemetry-cpp::trace)
