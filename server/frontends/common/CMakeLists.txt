tensord_library(base absl::log absl::random_random absl::synchronization OpenSSL::SSL)
