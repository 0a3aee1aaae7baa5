rwengine_test(api_test rwengine::rwengine)

# The example's own project builds it in tests/package. Here it meets the warnings and the linter.
foreach(name main rules_test)
  add_executable(consumer_${name} ${PROJECT_SOURCE_DIR}/examples/consumer/${name}.cpp)
  target_link_libraries(consumer_${name} PRIVATE rwengine::rwengine rwengine_settings doctest::doctest)
  target_compile_options(consumer_${name} PRIVATE -O0)
endforeach()
set(example ${PROJECT_SOURCE_DIR}/examples/consumer)
add_test(NAME consumer_rules COMMAND consumer_rules_test WORKING_DIRECTORY ${example})
add_test(NAME consumer_runs COMMAND consumer_main rules model.json WORKING_DIRECTORY ${example})
set_tests_properties(consumer_runs PROPERTIES
  PASS_REGULAR_EXPRESSION "my.SquaredRelu.*our kernel takes a node.y agrees")
