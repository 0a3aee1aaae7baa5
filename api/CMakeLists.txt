rwengine_library(rwengine_jobs jobs)
target_link_libraries(rwengine_jobs PUBLIC rwengine_verify)

# The library that users link. It is shared, and exports only what include/rwengine declares, so
# they need none of our dependencies' headers and meet none of their symbols.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rwengine_api SHARED ${sources})
add_library(rwengine::rwengine ALIAS rwengine_api)
target_compile_features(rwengine_api PUBLIC cxx_std_20)
target_include_directories(rwengine_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(rwengine_api PRIVATE rwengine_jobs)
target_link_options(rwengine_api PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(rwengine_api PROPERTIES
  OUTPUT_NAME rwengine EXPORT_NAME rwengine LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(TARGET rwengine_cuda)
  add_dependencies(rwengine_api rwengine_cuda)
endif()
