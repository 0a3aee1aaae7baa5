rwengine_test(lang_test rwengine_runtime)
target_sources(lang_test PRIVATE ../io/scratch.cpp)
