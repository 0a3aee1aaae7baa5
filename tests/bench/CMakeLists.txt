# The benchmark's half in C++. It measures, so it is no test.
add_executable(bench_driver driver.cpp limits.cpp)
target_link_libraries(bench_driver PRIVATE rwengine_runtime)
set_source_files_properties(limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
