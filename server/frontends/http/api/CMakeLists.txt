find_package(simdjson CONFIG REQUIRED)
tensord_library(
  server_frontends_http_transport server_frontends_protocol simdjson::simdjson)
