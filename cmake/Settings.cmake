# Compiler settings that all of our targets share.

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16))
  message(FATAL_ERROR "rwengine needs GCC 12 or Clang 16, or later, for _Float16 and C++20 ranges; "
                      "${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}")
endif()

# A conda compiler has its own C library, so the system's headers and libraries do not go with it.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
if(EXISTS ${compiler_prefix}/conda-meta)
  list(PREPEND CMAKE_PREFIX_PATH ${compiler_prefix})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH / /usr)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # -O3 only lengthens the build. Flags that the user chose stay.
  if(CMAKE_CXX_FLAGS_RELEASE STREQUAL "-O3 -DNDEBUG")
    set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  endif()
  if(RWENGINE_SANITIZE STREQUAL "thread")
    set(CMAKE_CXX_FLAGS_RELEASE "-O0") # few tests run under it, so the build takes all the time
  elseif(RWENGINE_SANITIZE)
    set(CMAKE_CXX_FLAGS_RELEASE "-Og")
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
else()
  # A project that names no build type still wants its kernels fast.
  add_compile_options("$<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:CXX>>:-O2;-DNDEBUG>")
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(RWENGINE_SANITIZE)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${RWENGINE_SANITIZE}>
                      $<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize-recover=all>)
  add_link_options(-fsanitize=${RWENGINE_SANITIZE})
endif()

find_package(absl REQUIRED)
add_library(rwengine_settings INTERFACE)
target_link_libraries(rwengine_settings INTERFACE absl::function_ref)
target_include_directories(rwengine_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(rwengine_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>"
  # GCC 12 raises these falsely inside its own std::string, std::vector and std::optional.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-array-bounds;-Wno-stringop-overflow>"
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${RWENGINE_WERROR}>>:-Werror>)

# A static library of every .cpp file under the folders given.
function(rwengine_library name)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE globs)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${globs})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC rwengine_settings)
endfunction()

# Most of a file's compile time goes to the headers that its neighbours include too, so the files
# of each folder are compiled as one. That needs their private names to differ.
function(rwengine_group_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source ${sources})
      get_filename_component(path ${source} ABSOLUTE BASE_DIR ${directory})
      get_filename_component(folder ${path} DIRECTORY)
      get_filename_component(group ${folder} NAME)
      # Highway includes a file again for each instruction set.
      if(EXISTS ${path})
        file(STRINGS ${path} includes_itself REGEX "HWY_TARGET_INCLUDE")
      endif()
      if(NOT includes_itself)
        set_source_files_properties(${path} DIRECTORY ${directory} PROPERTIES UNITY_GROUP ${group})
      endif()
      set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    rwengine_group_by_folder(${child})
  endforeach()
endfunction()
