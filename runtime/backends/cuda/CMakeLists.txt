file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rwengine_cuda_binding OBJECT ${sources})
target_link_libraries(rwengine_cuda_binding PUBLIC rwengine_cuda_headers)
list(JOIN RWENGINE_MACHINE_CODE "," machine_code)
target_compile_definitions(rwengine_cuda_binding PRIVATE RWENGINE_MACHINE_CODE=${machine_code})

add_library(rwengine_cuda MODULE)
target_link_libraries(rwengine_cuda PRIVATE
  rwengine_calls rwengine_cuda_binding rwengine_cuda_host rwengine_cuda_kernels
  CUDA::cudart_static CUDA::cublasLt ${CUDA_nvrtc_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(rwengine_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON
  LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
