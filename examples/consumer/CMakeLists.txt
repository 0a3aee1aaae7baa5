cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

set(RWENGINE_GIT_URL "" CACHE STRING "Build rwengine from this repository, instead of finding it")
set(RWENGINE_GIT_TAG main CACHE STRING "Its branch, tag or commit")

if(RWENGINE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(rwengine GIT_REPOSITORY ${RWENGINE_GIT_URL} GIT_TAG ${RWENGINE_GIT_TAG})
  FetchContent_MakeAvailable(rwengine)
else()
  find_package(rwengine 1.0 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE rwengine::rwengine)

find_package(doctest REQUIRED)
add_executable(consumer_test rules_test.cpp)
target_link_libraries(consumer_test PRIVATE rwengine::rwengine doctest::doctest)

enable_testing()
add_test(NAME runs COMMAND consumer rules model.json WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME rules COMMAND consumer_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME verify COMMAND rwengine::cli verify rules WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
