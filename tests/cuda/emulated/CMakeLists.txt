rwengine_test(cuda_test cuda_tests rwengine_cuda_emulated)
target_compile_definitions(cuda_test PRIVATE
  RWENGINE_EMULATED_PLUGIN="$<TARGET_FILE:rwengine_cuda_emulated>")

# The benchmark cannot time anything here, but it must not rot.
add_test(NAME cuda_benchmark_runs
  COMMAND cuda_benchmark --tiny $<TARGET_FILE:rwengine_cuda_emulated>)
