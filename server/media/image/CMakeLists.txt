find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_library(WEBP_DECODER webpdecoder REQUIRED)

tensord_library(kernels_core absl::cleanup)
target_link_libraries(server_media_image PRIVATE JPEG::JPEG PNG::PNG ${WEBP_DECODER})
