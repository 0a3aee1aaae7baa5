if(NOT RWENGINE_HAS_CUDA)
  return()
endif()

# These tests hold on a real device and under emulation alike.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_tests OBJECT ${sources} ../models/shipped.cpp)
target_link_libraries(cuda_tests PUBLIC rwengine_test_main rwengine_jobs rwengine_cuda_headers)
target_compile_options(cuda_tests PRIVATE -O0)
add_subdirectory(device_check)

add_test(NAME cuda_plugin_loads COMMAND rwengine run examples/bert/model.json --device cuda
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(cuda_plugin_loads PROPERTIES
  PASS_REGULAR_EXPRESSION "ms for one run;the NVIDIA driver is;the CUDA device is")

find_package(Boost CONFIG QUIET COMPONENTS context)
if(NOT TARGET Boost::context)
  message(WARNING "The CUDA back end is not tested: its emulation needs Boost.Context")
  return()
endif()
add_subdirectory(emulation)
add_subdirectory(emulated)
