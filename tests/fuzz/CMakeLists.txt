option(RWENGINE_FUZZ "Build the libFuzzer targets for our readers; needs clang" OFF)
if(NOT RWENGINE_FUZZ)
  return()
endif()

foreach(library rwengine_graph rwengine_ops rwengine_passes rwengine_syntax rwengine_lang
                rwengine_io)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
add_executable(rwengine_fuzz readers.cpp)
target_link_libraries(rwengine_fuzz PRIVATE rwengine_io)
target_link_options(rwengine_fuzz PRIVATE -fsanitize=fuzzer)
