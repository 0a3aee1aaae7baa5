# The shipped op definitions are built into the library.
file(GLOB op_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/ops/*.rw)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${op_files})
set(embedded "")
foreach(path ${op_files})
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND embedded "{\"${name}\", R\"rw(${text})rw\"},\n")
endforeach()
file(CONFIGURE OUTPUT shipped_ops.inc CONTENT "@embedded@" @ONLY)

rwengine_library(rwengine_lang .)
target_include_directories(rwengine_lang PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rwengine_lang PUBLIC rwengine_ops PRIVATE rwengine_grammar)
