find_package(doctest REQUIRED)

add_library(rwengine_test_main STATIC main.cpp)
target_link_libraries(rwengine_test_main PUBLIC doctest::doctest rwengine_settings)

# One doctest program from the .cpp files of the current folder, linked with the libraries given.
function(rwengine_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE rwengine_test_main ${ARGN})
  # Tests spend their time in the code under test, and build three times faster unoptimised.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# A folder with a CMakeLists.txt is a suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt engine/*/CMakeLists.txt kernels/*/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
