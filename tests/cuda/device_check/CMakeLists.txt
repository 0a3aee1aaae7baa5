# `cuda_check` packs the tests and a benchmark for a machine with a GPU.

add_executable(cuda_device_test EXCLUDE_FROM_ALL platform.cpp)
target_link_libraries(cuda_device_test PRIVATE cuda_tests)

add_executable(cuda_benchmark benchmark.cpp)
target_link_libraries(cuda_benchmark PRIVATE rwengine_jobs)
target_compile_options(cuda_benchmark PRIVATE -O1)

add_custom_target(cuda_check
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DPLUGIN=$<TARGET_FILE:rwengine_cuda>
          -DTESTS=$<TARGET_FILE:cuda_device_test> -DBENCHMARK=$<TARGET_FILE:cuda_benchmark>
          -DPROGRAM=$<TARGET_FILE:rwengine> -P ${CMAKE_CURRENT_SOURCE_DIR}/pack.cmake
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
  DEPENDS rwengine rwengine_cuda cuda_device_test cuda_benchmark
  VERBATIM)
