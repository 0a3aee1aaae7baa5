rwengine_test(property_test rwengine_jobs)
target_sources(property_test PRIVATE ../engine/io/scratch.cpp)
