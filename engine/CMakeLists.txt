find_package(fmt REQUIRED)

rwengine_library(rwengine_graph base graph)
target_link_libraries(rwengine_graph PUBLIC fmt::fmt)

rwengine_library(rwengine_ops ops)
target_link_libraries(rwengine_ops PUBLIC rwengine_graph)

add_subdirectory(lang)
add_subdirectory(io)
add_subdirectory(rewrite)
add_subdirectory(explain)
