# Each folder is one target, named after its path: kernels/pad builds
# kernels_pad, and tests/kernels/pad builds kernels_pad_test.

add_library(tensord_options INTERFACE)
target_include_directories(tensord_options INTERFACE ${PROJECT_SOURCE_DIR})
# Without contraction, a vector loop and its scalar tail round alike. Kernels
# that want a fused multiply-add ask for one.
target_compile_options(tensord_options INTERFACE
  -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -Wno-psabi
  -ffp-contract=off -fno-math-errno
  # It misfires on every move of a short absl::InlinedVector.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# Comes before anything is compiled, and takes a tenth of a second.
add_custom_target(layers COMMENT "Checking the direction of dependencies"
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -P ${CMAKE_CURRENT_LIST_DIR}/layers.cmake)
add_dependencies(tensord_options layers)

function(_tensord_folder name_out sources_out)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name ${path})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  # A Highway source includes itself once for each target, so it stays apart.
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  set(${name_out} ${name} PARENT_SCOPE)
  set(${sources_out} ${sources} PARENT_SCOPE)
endfunction()

# Adds each of the named folders that has a CMakeLists.txt; by default, all.
function(tensord_add_subdirectories)
  set(patterns ${ARGN})
  if(NOT patterns)
    set(patterns *)
  endif()
  list(TRANSFORM patterns APPEND /CMakeLists.txt)
  file(GLOB lists CONFIGURE_DEPENDS ${patterns})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# A library of the folder's sources but main.cc. The arguments are what it links.
function(tensord_library)
  _tensord_folder(name sources)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${TENSORD_UNITY_BUILD})
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:tensord_options> ${ARGN})
endfunction()

# A GoogleTest program of the folder's sources. The arguments are what it links.
function(tensord_test)
  _tensord_folder(name sources)
  string(REGEX REPLACE "^tests_(.*)" "\\1_test" name ${name})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE
    tensord_options GTest::gmock GTest::gtest_main ${ARGN})
  # Test bodies compile in half the time without the optimiser.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${TENSORD_UNITY_BUILD}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# Has GCC interleave the independent steps of a loop in these sources. By default
# it leaves that to the processor, which looks too few instructions ahead.
function(tensord_interleave)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS
    "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
endfunction()
