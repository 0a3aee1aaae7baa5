rwengine_library(rwengine_reference interface backends/reference)
target_link_libraries(rwengine_reference PUBLIC rwengine_graph rwengine_cpu_kernels)
# GCC vectorises almost nothing at -O2 unless told that it may.
target_compile_options(rwengine_reference PRIVATE -fno-math-errno -fno-trapping-math
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# The CUDA plug-in links this too, and nothing else of ours.
rwengine_library(rwengine_calls calls)

# A new file of CPU kernels needs no other edit: each add_*_kernels function is found and called.
file(GLOB bindings CONFIGURE_DEPENDS backends/cpu/*.cpp)
foreach(binding ${bindings})
  file(STRINGS ${binding} head REGEX "^void add_[a-z0-9_]+_kernels\\(")
  if(head MATCHES "add_[a-z0-9_]+")
    string(APPEND declarations "void ${CMAKE_MATCH_0}(KernelRegistry& registry);\n")
    string(APPEND additions "  cpu::${CMAKE_MATCH_0}(registry);\n")
  endif()
endforeach()
configure_file(backends/cpu/register.cpp.in register_cpu.cpp @ONLY)

rwengine_library(rwengine_runtime compile execute backends/cpu)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rwengine_runtime PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/register_cpu.cpp)
target_link_libraries(rwengine_runtime PUBLIC rwengine_reference rwengine_rewrite rwengine_io)
target_link_libraries(rwengine_runtime PRIVATE rwengine_calls ${CMAKE_DL_LIBS})

if(RWENGINE_HAS_CUDA)
  add_subdirectory(backends/cuda)
endif()
