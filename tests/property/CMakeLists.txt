rwengine_test(property_test rwengine_runtime)
target_sources(property_test PRIVATE ../engine/io/scratch.cpp)
