rwengine_test(cpu_kernels_test rwengine_cpu_kernels)
# Emulated vectors are wider than the registers, and never leave this file.
set_source_files_properties(emulated_loops.cpp PROPERTIES
  COMPILE_OPTIONS -Wno-psabi SKIP_UNITY_BUILD_INCLUSION ON)
