rwengine_test(lang_test rwengine_jobs)
target_sources(lang_test PRIVATE ../io/scratch.cpp)
