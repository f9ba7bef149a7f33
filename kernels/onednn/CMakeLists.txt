tensord_library(kernels_core)
target_link_libraries(kernels_onednn PRIVATE DNNL::dnnl)
