rwengine_test(models_test rwengine_runtime)
target_sources(models_test PRIVATE ../engine/io/scratch.cpp)
