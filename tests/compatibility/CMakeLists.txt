rwengine_test(compatibility_test rwengine_jobs)
target_sources(compatibility_test PRIVATE ../engine/io/scratch.cpp)
