find_package(fmt REQUIRED)

rwengine_library(rwengine_graph base graph)
target_link_libraries(rwengine_graph PUBLIC absl::inlined_vector fmt::fmt)
# Where this library is installed, as in conda, its header hides the C library's iconv.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(rwengine_graph PRIVATE ${ICONV_LIBRARY})
endif()

rwengine_library(rwengine_ops ops)
target_link_libraries(rwengine_ops PUBLIC rwengine_graph)

rwengine_library(rwengine_passes passes)
target_link_libraries(rwengine_passes PUBLIC rwengine_ops)

add_subdirectory(lang)
add_subdirectory(io)
add_subdirectory(rewrite)
add_subdirectory(explain)
