rwengine_library(rwengine_reference interface backends/reference)
target_link_libraries(rwengine_reference PUBLIC rwengine_graph rwengine_cpu_kernels)
# GCC vectorises almost nothing at -O2 unless told that it may.
target_compile_options(rwengine_reference PRIVATE -fno-math-errno -fno-trapping-math
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

rwengine_library(rwengine_runtime calls compile execute backends/cpu)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rwengine_runtime PRIVATE ${sources})
target_link_libraries(rwengine_runtime PUBLIC rwengine_reference rwengine_rewrite rwengine_io)
target_link_libraries(rwengine_runtime PRIVATE ${CMAKE_DL_LIBS})

if(RWENGINE_HAS_CUDA)
  add_subdirectory(backends/cuda)
endif()
