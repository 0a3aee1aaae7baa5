find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)

rwengine_library(rwengine_cpu_kernels cpu)
target_link_libraries(rwengine_cpu_kernels PRIVATE hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
# OpenBLAS is loaded when first needed, by its usual name or else from where it was found here.
target_include_directories(rwengine_cpu_kernels SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_compile_definitions(rwengine_cpu_kernels PRIVATE
  RWENGINE_OPENBLAS_LIBRARY="${OPENBLAS_LIBRARY}")

if(RWENGINE_HAS_CUDA)
  add_subdirectory(cuda)
endif()
