tensord_test(kernels_core)
