find_package(fmt REQUIRED)

rwengine_library(rwengine_graph base graph)
target_link_libraries(rwengine_graph PUBLIC fmt::fmt)

rwengine_library(rwengine_ops ops)
target_link_libraries(rwengine_ops PUBLIC rwengine_graph)

foreach(part lang rewrite io)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
