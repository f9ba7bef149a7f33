cmake_minimum_required(VERSION 3.25)
project(tensord VERSION 0.1.0 LANGUAGES C CXX)

option(TENSORD_BUILD_TESTS "Build the tests and benchmarks" ON)
# Most of a source's time goes on the libraries' headers, so this halves a build.
option(TENSORD_UNITY_BUILD "Compile each folder as one translation unit" ON)
option(TENSORD_FUZZ "Link the fuzz targets with libFuzzer; needs Clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The hot loops are vectorised by hand, so -O3 only lengthens the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(hwy 1.4 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(utf8_range CONFIG REQUIRED)

include(cmake/targets.cmake)

add_subdirectory(protos)
tensord_add_subdirectories(base kernels server client)

# The installed programs look for their libraries only beside themselves.
set_target_properties(tensord tensorctl PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib" INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
install(TARGETS tensord tensorctl COMPONENT programs)

if(TENSORD_BUILD_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests)
  add_custom_target(unit_tests)
  find_package(GTest CONFIG REQUIRED)
  enable_testing()
  add_subdirectory(tests)
endif()
