tensord_library(server_telemetry rt)
