rwengine_test(rewrite_test rwengine_jobs)
target_sources(rewrite_test PRIVATE ../io/scratch.cpp)
