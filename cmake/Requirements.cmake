# Names all the libraries that are missing at once, and how to get them.

function(rwengine_check_requirements)
  set(missing)
  foreach(requirement
      "antlr4-runtime/antlr4-runtime.h=libantlr4-runtime-dev" "nlohmann/json.hpp=nlohmann-json3-dev"
      "cblas.h=libopenblas-dev" "hwy/highway.h=libhwy-dev" "onnx/onnx_pb.h=libonnx-dev"
      "google/protobuf/message.h=libprotobuf-dev" "CLI/CLI.hpp=libcli11-dev" "fmt/format.h=libfmt-dev"
      "zip.h=libzip-dev" "xxhash.h=libxxhash-dev" "absl/base/config.h=libabsl-dev")
    string(REGEX MATCH "(.*)=(.*)" _ ${requirement})
    unset(folder)
    find_path(folder ${CMAKE_MATCH_1} PATH_SUFFIXES openblas NO_CACHE)
    if(NOT folder)
      list(APPEND missing ${CMAKE_MATCH_2})
    endif()
  endforeach()
  find_program(generator NAMES antlr4 java NO_CACHE)
  if(NOT generator)
    list(APPEND missing antlr4)
  endif()
  if(missing)
    list(JOIN missing " " packages)
    message(${ARGV0} "rwengine cannot find all that it is built with. On Debian or Ubuntu:\n"
                     "  sudo apt install ${packages}\n"
                     "Elsewhere, or without root, build in the conda environment of environment.yml.")
  endif()
endfunction()

# Someone who runs CMake may have told it where each library is, so there it is only advice.
if(SKBUILD)
  rwengine_check_requirements(FATAL_ERROR)
else()
  rwengine_check_requirements(WARNING)
endif()
