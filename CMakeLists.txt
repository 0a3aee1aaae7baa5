cmake_minimum_required(VERSION 3.22)
project(rwengine VERSION 0.1.0 LANGUAGES C CXX)

option(RWENGINE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RWENGINE_WERROR "Treat warnings as errors" OFF)
set(RWENGINE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

# In the order of their dependencies.
foreach(part grammar engine kernels runtime cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

if(RWENGINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
