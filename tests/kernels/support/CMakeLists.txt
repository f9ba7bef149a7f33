tensord_library(kernels_core GTest::gmock)
