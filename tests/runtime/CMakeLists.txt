rwengine_test(runtime_test rwengine_jobs)
add_subdirectory(cpu)
