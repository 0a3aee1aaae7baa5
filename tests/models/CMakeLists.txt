rwengine_test(models_test rwengine_jobs)
target_sources(models_test PRIVATE ../engine/io/scratch.cpp)

add_test(NAME example_rules COMMAND rwengine test examples/activation
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
