# Finds the CUDA toolkit and cuSPARSELt, and settles RWENGINE_HAS_CUDA.

set(RWENGINE_CUDA AUTO CACHE STRING
    "Build the CUDA plug-in: ON, OFF, or AUTO where the toolkit is found")
set(RWENGINE_HAS_CUDA OFF)
if(NOT RWENGINE_CUDA)
  return()
endif()

# 12.8 is the first with cudaLibraryLoadData.
find_package(CUDAToolkit 12.8 QUIET)
if(CUDAToolkit_FOUND AND TARGET CUDA::cublasLt AND CUDA_nvrtc_LIBRARY)
  include(CheckLanguage)
  set(ENV{PATH} "$ENV{PATH}:${CUDAToolkit_BIN_DIR}")
  check_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(missing "the CUDA toolkit (12.8 or later, with nvcc, cuBLASLt and NVRTC) was not found")
  if(NOT RWENGINE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "RWENGINE_CUDA is on, but ${missing}")
  endif()
  message(STATUS "Building without the CUDA plug-in: ${missing}")
  return()
endif()

set(RWENGINE_HAS_CUDA ON)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)

set(RWENGINE_CUDA_ARCHITECTURES "" CACHE STRING
    "The compute capabilities that get machine code, such as 80;90. Empty is 80;90;100;120")
if(RWENGINE_CUDA_ARCHITECTURES)
  set(RWENGINE_MACHINE_CODE ${RWENGINE_CUDA_ARCHITECTURES})
elseif(RWENGINE_SANITIZE)
  # Sanitizers see only the emulated kernels, and each architecture costs build time.
  set(RWENGINE_MACHINE_CODE 80)
else()
  set(RWENGINE_MACHINE_CODE 80 90 100 120)
endif()
foreach(capability IN LISTS RWENGINE_MACHINE_CODE)
  if(NOT capability MATCHES "^[0-9]+$" OR capability LESS 80)
    message(FATAL_ERROR "RWENGINE_CUDA_ARCHITECTURES takes numbers from 80 on, not '${capability}'")
  endif()
endforeach()

add_library(rwengine_cuda_headers INTERFACE)
target_link_libraries(rwengine_cuda_headers INTERFACE rwengine_settings)
target_include_directories(rwengine_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

find_path(CUSPARSELT_INCLUDE_DIR cusparseLt.h
  HINTS ${CUSPARSELT_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS}
  PATH_SUFFIXES libcusparseLt/${CUDAToolkit_VERSION_MAJOR})
find_library(CUSPARSELT_LIBRARY NAMES cusparseLt libcusparseLt.so.0
  HINTS ${CUSPARSELT_ROOT}/lib ${CUDAToolkit_LIBRARY_DIR}
  PATH_SUFFIXES libcusparseLt/${CUDAToolkit_VERSION_MAJOR})
if(CUSPARSELT_INCLUDE_DIR AND CUSPARSELT_LIBRARY)
  file(STRINGS ${CUSPARSELT_INCLUDE_DIR}/cusparseLt.h lines REGEX "define CUSPARSELT_VER_M(AJ|IN)OR")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers "." sparse_version)
  if(sparse_version VERSION_LESS 0.8)
    message(STATUS "Building without cuSPARSELt ${sparse_version}: 0.8 or later is needed")
    return()
  endif()
  target_include_directories(rwengine_cuda_headers SYSTEM INTERFACE ${CUSPARSELT_INCLUDE_DIR})
  target_compile_definitions(rwengine_cuda_headers INTERFACE
    "RWENGINE_CUSPARSELT=\"${CUSPARSELT_LIBRARY}\"")
endif()
