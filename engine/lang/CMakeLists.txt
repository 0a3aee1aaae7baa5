# The shipped rules and ops are built in, so the program and the library need no file beside them.
file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.rw)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/built_in_texts.cpp)
set(embedder ${PROJECT_SOURCE_DIR}/cmake/EmbedRules.cmake)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DRULES=${PROJECT_SOURCE_DIR}/rules -DOUTPUT=${embedded} -P ${embedder}
  DEPENDS ${rule_files} ${embedder}
  COMMENT "Embedding the shipped rules"
  VERBATIM)
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rwengine_library(rwengine_lang .)
target_sources(rwengine_lang PRIVATE ${embedded})
target_link_libraries(rwengine_lang PUBLIC rwengine_ops PRIVATE rwengine_grammar)
