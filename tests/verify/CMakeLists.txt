rwengine_test(verify_test rwengine_jobs)
add_test(NAME verify_shipped_rules COMMAND rwengine verify --strict rules WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME rules_are_formatted COMMAND rwengine fmt --check rules examples WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(verify_shipped_rules PROPERTIES LABELS slow) # too slow under the sanitizers
