tensord_library(base absl::synchronization OpenSSL::SSL)
