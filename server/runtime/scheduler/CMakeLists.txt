tensord_library(kernels_core Threads::Threads)
