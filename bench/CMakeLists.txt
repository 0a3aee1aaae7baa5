# The benchmark's half in C++. It measures, so it is no test.
add_executable(bench_driver driver.cpp limits.cpp)
target_link_libraries(bench_driver PRIVATE rwengine_jobs)
set_source_files_properties(limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

find_package(nlohmann_json REQUIRED)
add_executable(bench_parse_json parse_json.cpp)
target_link_libraries(bench_parse_json PRIVATE rwengine_graph nlohmann_json::nlohmann_json)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(hide_avx512 MODULE hide_avx512.cpp)
  target_link_libraries(hide_avx512 PRIVATE rwengine_settings)
endif()
