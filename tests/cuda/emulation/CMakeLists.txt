# The plug-in's own objects and kernel sources, with stand-ins for the GPU and its libraries.

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
list(TRANSFORM kernels REPLACE ".+" "#include \"\\0\"\n")
list(JOIN kernels "" kernels)
# CUDA's headers come first, since the emulation redefines their macros.
file(CONFIGURE OUTPUT kernels.cpp CONTENT "#include \"tests/cuda/emulation/machine.h\"\n${kernels}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rwengine_cuda_emulated SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(rwengine_cuda_emulated PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(rwengine_cuda_emulated BEFORE PRIVATE include)
target_link_libraries(rwengine_cuda_emulated
  PUBLIC rwengine_cuda_headers ${CUDA_nvrtc_LIBRARY} # conda's linker would not find it by itself
  PRIVATE rwengine_calls rwengine_cuda_binding rwengine_cuda_host Boost::context ${CMAKE_DL_LIBS})
target_compile_options(rwengine_cuda_emulated PRIVATE
  -O1 -fno-strict-aliasing -fno-semantic-interposition -Wno-unknown-pragmas
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_link_options(rwengine_cuda_emulated PRIVATE LINKER:--wrap=nvrtcCreateProgram,--wrap=dlopen)
target_compile_definitions(rwengine_cuda_emulated PRIVATE
  "RWENGINE_EMULATION_COMPILER=\"'${CMAKE_CXX_COMPILER}' -std=c++17 -w -shared -fPIC \
-fvisibility=hidden '-I${CMAKE_CURRENT_SOURCE_DIR}/include' '-I${PROJECT_SOURCE_DIR}' -x c++ -\"")
