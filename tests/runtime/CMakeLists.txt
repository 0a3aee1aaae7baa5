rwengine_test(runtime_test rwengine_runtime)
add_subdirectory(cpu)
