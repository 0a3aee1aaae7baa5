# The headers that NVRTC needs, as text in the plug-in.
foreach(header activation.h cuda/arithmetic.h cuda/array.h cuda/elements.h cuda/intrinsics.h)
  file(READ ../${header} text)
  string(APPEND embedded_headers "\n{\"kernels/${header}\", R\"rw(${text})rw\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../${header})
endforeach()
configure_file(embedded_headers.cpp.in embedded_headers.cpp @ONLY)

# Host code and device code are apart, so that the tests can emulate the one under the other.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rwengine_cuda_host OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
target_link_libraries(rwengine_cuda_host PUBLIC rwengine_cuda_headers)

file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(rwengine_cuda_kernels OBJECT ${sources})
target_link_libraries(rwengine_cuda_kernels PUBLIC rwengine_cuda_headers)
set_target_properties(rwengine_cuda_kernels PROPERTIES
  CUDA_ARCHITECTURES OFF CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden
  UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
# One pass of the front end gives the PTX, and all machine code is made of that.
list(JOIN RWENGINE_MACHINE_CODE ",sm_" machine_code)
target_compile_options(rwengine_cuda_kernels PRIVATE
  "-gencode=arch=compute_80,code=[sm_${machine_code},compute_80]"
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
  $<$<BOOL:${RWENGINE_WERROR}>:-Werror=all-warnings -Xptxas=--warning-as-error>)
