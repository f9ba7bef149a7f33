tensord_add_subdirectories()

# Every kernel.
add_library(kernels INTERFACE)
get_directory_property(folders SUBDIRECTORIES)
list(TRANSFORM folders REPLACE ".*/" "kernels_")
target_link_libraries(kernels INTERFACE ${folders})
