find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rwengine ${sources})
add_executable(rwengine::cli ALIAS rwengine)
target_link_libraries(rwengine PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json rwengine_jobs)
if(TARGET rwengine_cuda)
  add_dependencies(rwengine rwengine_cuda)
endif()
set_target_properties(rwengine PROPERTIES
  EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Optimising CLI11 takes long. But the linker keeps this file's copies of inline functions, such as
# std::string's, for the whole program, so at -O0 they would slow everything down.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS RWENGINE_VERSION="${PROJECT_VERSION}")
