find_package(Python3 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(WARNING "The command line and the manual are not tested: that needs Python")
  return()
endif()

file(GLOB pages RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples/*/README.md)
list(FILTER pages EXCLUDE REGEX "consumer|chat|embed|finetune") # these have checks of their own
add_test(NAME manual WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/follow.py $<TARGET_FILE:rwengine>
          README.md docs/tutorial.md docs/guide.md ${pages})
add_test(NAME command_line WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py $<TARGET_FILE:rwengine>)
add_test(NAME language_server WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_language_server.py $<TARGET_FILE:rwengine>)
