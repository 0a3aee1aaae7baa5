rwengine_test(rewrite_test rwengine_runtime)
target_sources(rewrite_test PRIVATE ../io/scratch.cpp)
