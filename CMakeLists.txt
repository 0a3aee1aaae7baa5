cmake_minimum_required(VERSION 3.22)
project(rwengine VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Rule-based fusion and a runtime for inference graphs")

option(RWENGINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RWENGINE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(RWENGINE_WERROR "Treat warnings as errors" OFF)
option(RWENGINE_UNITY "Compile each folder as one file: a far quicker first build" ON)
set(RWENGINE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Requirements.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(grammar)
add_subdirectory(engine)
add_subdirectory(kernels)
add_subdirectory(runtime)
add_subdirectory(verify)
add_subdirectory(api)
add_subdirectory(cli)
if(SKBUILD)
  add_subdirectory(python)
endif()

if(RWENGINE_INSTALL)
  include(cmake/Install.cmake)
endif()
if(RWENGINE_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()

if(RWENGINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

if(RWENGINE_UNITY)
  rwengine_group_by_folder(${PROJECT_SOURCE_DIR})
  # GCC takes an included .cpp file for a header.
  target_compile_options(rwengine_settings INTERFACE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
