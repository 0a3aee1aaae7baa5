find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME tutorial COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/follow.py
    $<TARGET_FILE:rwengine> docs/tutorial.md WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
