tensord_library(kernels_matmul)
tensord_interleave(weigh.cc)
