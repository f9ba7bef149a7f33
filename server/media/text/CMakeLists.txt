find_library(UTF8PROC utf8proc REQUIRED)
find_library(PCRE2 pcre2-8 REQUIRED)

tensord_library(base absl::flat_hash_map utf8_range::utf8_validity)
target_link_libraries(server_media_text PRIVATE ${UTF8PROC} ${PCRE2})
