# Finds the ANTLR C++ runtime, and a generator whose output that runtime accepts.
# Sets ANTLR_COMMAND and defines the target antlr4::runtime.

find_path(ANTLR_INCLUDE_DIR antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
find_library(ANTLR_LIBRARY antlr4-runtime REQUIRED)
add_library(antlr4::runtime UNKNOWN IMPORTED GLOBAL)
set_target_properties(antlr4::runtime PROPERTIES
  IMPORTED_LOCATION ${ANTLR_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ANTLR_INCLUDE_DIR})

set(ANTLR_JAR "" CACHE FILEPATH "An ANTLR generator jar of the runtime's version")

# Sets `works` if a parser made by the command in ARGN compiles and links with the runtime.
function(rwengine_try_antlr works)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/antlr_probe)
  file(REMOVE_RECURSE ${probe})
  file(WRITE ${probe}/Probe.g4 "lexer grammar Probe; A: 'a';\n")
  execute_process(COMMAND ${ARGN} -Dlanguage=Cpp Probe.g4 WORKING_DIRECTORY ${probe}
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  set(result FALSE)
  if(NOT failed)
    file(APPEND ${probe}/Probe.cpp "\nint main() {}\n")
    try_compile(compiles ${probe}/build ${probe}/Probe.cpp
                COMPILE_DEFINITIONS -fno-char8_t LINK_LIBRARIES antlr4::runtime)
    set(result ${compiles})
    unset(compiles CACHE)
  endif()
  set(${works} ${result} PARENT_SCOPE)
endfunction()

function(rwengine_antlr_runtime_version version)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/antlr_version)
  file(WRITE ${probe}/main.cpp [[
#include <antlr4-runtime.h>
#include <iostream>
int main() {
#ifdef ANTLRCPP_VERSION_MAJOR  // where these exist, the function gives their names
  std::cout << ANTLRCPP_VERSION_MAJOR << '.' << ANTLRCPP_VERSION_MINOR << '.'
            << ANTLRCPP_VERSION_PATCH;
#else
  std::cout << antlr4::RuntimeMetaData::getRuntimeVersion();
#endif
}
]])
  try_run(antlr_version_ran antlr_version_built ${probe}/build ${probe}/main.cpp
          LINK_LIBRARIES antlr4::runtime RUN_OUTPUT_VARIABLE printed)
  set(${version} ${printed} PARENT_SCOPE)
endfunction()

function(rwengine_find_antlr_generator)
  find_program(ANTLR_PROGRAM antlr4)
  if(ANTLR_PROGRAM AND NOT ANTLR_JAR)
    rwengine_try_antlr(works ${ANTLR_PROGRAM})
    if(works)
      set(ANTLR_COMMAND ${ANTLR_PROGRAM} CACHE INTERNAL "")
      return()
    endif()
  endif()

  # Ubuntu 24.04, for one, ships a generator and a runtime that do not fit together.
  find_program(ANTLR_JAVA java REQUIRED)
  rwengine_antlr_runtime_version(version)
  set(jar ${ANTLR_JAR})
  if(NOT jar)
    set(jar ${CMAKE_CURRENT_BINARY_DIR}/antlr-${version}-complete.jar)
    message(STATUS "No installed ANTLR generator fits runtime ${version}; downloading one")
    file(DOWNLOAD https://www.antlr.org/download/antlr-${version}-complete.jar ${jar}
         TLS_VERIFY ON INACTIVITY_TIMEOUT 60 STATUS ignored)
  endif()
  rwengine_try_antlr(works ${ANTLR_JAVA} -jar ${jar})
  if(NOT works)
    message(FATAL_ERROR "No ANTLR generator fits the C++ runtime ${version}. Get "
                        "antlr-${version}-complete.jar and configure with -DANTLR_JAR=<its path>.")
  endif()
  set(ANTLR_COMMAND ${ANTLR_JAVA} -jar ${jar} CACHE INTERNAL "")
endfunction()

if(NOT ANTLR_COMMAND)
  rwengine_find_antlr_generator()
endif()
