rwengine_test(compatibility_test rwengine_runtime)
target_sources(compatibility_test PRIVATE ../engine/io/scratch.cpp)
